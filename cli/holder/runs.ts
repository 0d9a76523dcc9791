import { setTimeout as sleep } from 'node:timers/promises';
import type { Overview } from '../../gateway/api/holder.ts';
import { GatewayRefusal } from '../../gateway/api/rpc.ts';
import type { ActiveRun, EndedRun } from '../../gateway/api/state.ts';
import { readTranscript, type TranscriptEntry } from '../../gateway/api/transcript.ts';
import { Refusal } from '../failure.ts';
import type { HolderOptions } from '../options.ts';
import { emit, note, print, printJson, table } from '../output.ts';
import { formatTime } from '../time-text.ts';
import { visibleLine } from '../visible-text.ts';
import { agentView, lookUpAgent, noSuchAgent } from './agent-view.ts';
import { requireConsented, withSession, type Session } from './session.ts';

const FOLLOW_MS = 300;

export async function listAgents(options: HolderOptions): Promise<void> {
  await withSession(options, (_session, { agents }) => {
    const views = agents.map((agent) => agentView(agent, Date.now()));
    const rows = views.map((view) => [
      view.name,
      view.private ? 'private' : 'cluster',
      view.state,
      view.trigger,
      view.lastRun?.outcome,
      view.nextRunAt && formatTime(view.nextRunAt),
      view.runsPerDay && `${view.runsToday}/${view.runsPerDay}`,
    ]);
    const heading = ['NAME', 'FROM', 'STATE', 'TRIGGER', 'LAST RUN', 'NEXT RUN', 'TODAY'];
    emit(options, views, rows.length > 0 ? table([heading, ...rows]) : 'You have no agents yet.');
  });
}

/** Newest first. An agent that was removed still has its history. */
async function historyOf(session: Session, overview: Overview, wanted: string) {
  const { name = wanted, activeRun } = (await lookUpAgent(session, overview, wanted)) ?? {};
  const { runs: ended } = await session.client.call('runs', { name }).catch((error: unknown) => {
    throw error instanceof GatewayRefusal && error.reason === 'UnknownAgent' ? noSuchAgent(overview, wanted) : error;
  });
  return { name, runs: activeRun && !ended.some(({ id }) => id === activeRun.id) ? [activeRun, ...ended] : ended };
}

export async function listRuns(wanted: string, options: HolderOptions): Promise<void> {
  await withSession(options, async (session, overview) => {
    const { name, runs } = await historyOf(session, overview, wanted);
    const heading = ['RUN', 'CAUSE', 'STARTED', 'TOOK', 'OUTCOME', 'TOKENS'];
    emit(options, runs, runs.length > 0 ? table([heading, ...runs.map(rowOf)]) : `"${name}" has not run yet.`);
  });
}

function rowOf(run: ActiveRun | EndedRun) {
  const start = [run.id, run.slot.kind, run.startedAt && formatTime(run.startedAt)];
  if ('phase' in run) return [...start, undefined, run.phase, undefined];
  const took = run.startedAt && `${((run.endedAt - run.startedAt) / 1000).toFixed(1)}s`;
  return [...start, took, outcomeOf(run), run.tokens];
}

export function outcomeOf({ outcome, reason }: EndedRun): string {
  return [outcome, reason && `(${reason})`].filter(Boolean).join(' ');
}

/** Shows the newest run unless one is named. With `follow`, stays until that run ends. */
export async function showLogs(wanted: string, run: string | undefined, options: HolderOptions & { follow?: boolean }) {
  await withSession(options, async (session, first) => {
    const { name, runs } = await historyOf(session, first, wanted);
    const show = (entry: TranscriptEntry) =>
      options.output === 'json' ? printJson(entry, 0) : print(renderEntry(entry));
    let id = run ?? runs[0]?.id;
    if (id === undefined && !options.follow) throw new Refusal(`"${name}" has not run yet.`);
    if (run && !/^[\w-]{1,64}$/.test(run)) throw new Refusal(`"${run}" is not a run id. See "holdfast agent runs".`);

    let overview = first;
    const current = () => overview.agents.find((each) => each.name === name);
    const refresh = async (after?: Overview) => requireConsented((overview = await session.overview(after)));
    if (id === undefined) note('Waiting for the first run.');
    while (id === undefined) {
      await refresh(overview);
      id = current()?.activeRun?.id ?? current()?.runs[0]?.id;
    }

    let offset = 0;
    for (;;) {
      // Looked at before reading, so that the last lines of a run are never missed.
      const active = current()?.activeRun?.id === id;
      offset = await showFrom(session, { name, run: id, offset }, show);
      if (!active && offset === 0) note(`Run ${id} has no log: it never started, or is past the harness's retention.`);
      if (!active || !options.follow) return;
      await sleep(FOLLOW_MS);
      await refresh();
    }
  });
}

async function showFrom(
  { client }: Session,
  from: { name: string; run: string; offset: number },
  show: (entry: TranscriptEntry) => void,
): Promise<number> {
  let { offset } = from;
  let rest = '';
  for (;;) {
    const piece = await client.call('log', { ...from, offset });
    const read = readTranscript(rest + piece.text);
    read.entries.forEach(show);
    ({ rest } = read);
    ({ offset } = piece);
    if (!piece.more) return offset;
  }
}

function renderEntry(entry: TranscriptEntry): string {
  const [label, text] = partsOf(entry);
  // Indented, so that no line from inside can pass for an entry of its own.
  return `${entry.time.slice(11, 19)} ${label.padEnd(6)} ${text.trimEnd().replaceAll(/\r?\n/g, `\n${' '.repeat(16)}`)}`;
}

function partsOf(entry: TranscriptEntry): [string, string] {
  switch (entry.kind) {
    case 'call':
      return ['call', `${visibleLine(entry.tool)} ${entry.arguments}`];
    case 'result':
      return [entry.isError ? 'error' : 'result', entry.text];
    case 'end':
      return ['end', [entry.reason, entry.text].filter(Boolean).join(': ')];
    default:
      return [entry.kind, entry.text];
  }
}
