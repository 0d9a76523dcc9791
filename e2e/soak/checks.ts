// Each check gives what contradicts it. Runs are known from the ledgers, and held against what the peers received.
import { utcDay } from '../../crds/decide.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';
import { RUN_CAP } from './agents.ts';
import { VOLUME_LABEL, type Evidence, type HolderEvidence, type ModelRequest, type ToolCall } from './evidence.ts';

type RunEntry = Extract<LedgerEntry, { kind: 'run' }>;

/** One holder's share of the evidence. */
interface Account extends HolderEvidence {
  starts: RunEntry[];
  ends: RunEntry[];
  requests: ModelRequest[];
  calls: ToolCall[];
}

export type Check = (evidence: Evidence) => Iterable<string>;

/** For cancelling a run, and stopping its worker, on a busy machine. */
const ENDING_MS = 30_000;

export const runsIn = (ledger: LedgerEntry[]) => ledger.filter((entry) => entry.kind === 'run');
const repeatsIn = (values: string[]) => values.filter((value, index) => values.indexOf(value) !== index);
const dueOf = ({ slot }: RunEntry) => (slot as { due?: number }).due;

function ofEachHolder(check: (account: Account, evidence: Evidence) => Iterable<string>): Check {
  return function* (evidence) {
    for (const holder of evidence.holders) {
      const runs = runsIn(holder.ledger);
      const account = {
        ...holder,
        starts: runs.filter(({ phase }) => phase === 'Started'),
        ends: runs.filter(({ phase }) => phase !== 'Started'),
        requests: evidence.modelRequests.filter((request) => request.holder === holder.key),
        calls: evidence.toolCalls.filter((call) => call.holder === holder.key),
      };
      for (const problem of check(account, evidence)) yield `${holder.name}: ${problem}`;
    }
  };
}

const isChat = ({ agent }: ModelRequest) => agent.startsWith('chat');

function* noSlotRanTwice({ ledger, starts, requests, calls }: Account) {
  for (const slot of repeatsIn(starts.map(({ agent, slot }) => `${agent} ${JSON.stringify(slot)}`))) {
    yield `the slot ${slot} started twice.`;
  }
  for (const { run, agent } of requests.filter((request) => !isChat(request))) {
    if (!starts.some((start) => start.run === run && start.agent === agent))
      yield `the model saw an unknown run ${run}.`;
  }
  for (const run of repeatsIn(calls.flatMap(({ run }) => run ?? []))) yield `run ${run} sent its mail twice.`;
  const open = new Map<string, string>();
  for (const { agent, run, phase } of runsIn(ledger)) {
    if (phase === 'Started' && open.has(agent)) yield `run ${run} started during run ${open.get(agent)}.`;
    if (phase === 'Started') open.set(agent, run);
    else open.delete(agent);
  }
}

function* everySlotIsAccountedFor({ name: holder, agents, ends, requests, calls }: Account, { statuses }: Evidence) {
  for (const { name, schedule, record, admittedSlots, skippedSlots } of agents) {
    if (schedule?.trigger.kind !== 'every') continue;
    const { since, trigger } = schedule;
    const due = ((record.lastDue ?? NaN) - since) / trigger.ms + 1;
    if (admittedSlots + skippedSlots !== due)
      yield `${name} ran ${admittedSlots} and skipped ${skippedSlots} of ${due} slots.`;
    const ended = ends.filter((end) => end.agent === name && ((dueOf(end) ?? NaN) - since) % trigger.ms === 0).length;
    if (ended !== admittedSlots) yield `${name} admitted ${admittedSlots} slots, and its ledger has ${ended}.`;
    const shown = statuses[`${holder}-${name}`];
    if (shown?.admittedSlots !== admittedSlots || shown.skippedSlots !== skippedSlots) {
      yield `the status of ${name} has other counts than its pod.`;
    }
  }
  for (const { run, agent } of ends.filter(({ phase }) => phase === 'Succeeded')) {
    if (!requests.some((request) => request.run === run)) yield `run ${run} succeeded, and the model never saw it.`;
    if (agent === 'feed' && !requests.some((one) => one.run === run && one.results > 0))
      yield `run ${run} did no work.`;
  }
  if (!calls.some(({ run }) => run)) yield 'no run sent a mail.';
}

function* everyChangeIsConsumedOnce({ ends, requests }: Account, { mails }: Evidence) {
  const consumed = ends
    .filter(({ phase }) => phase === 'Succeeded')
    .flatMap(({ run }) => requests.find((request) => request.run === run)?.changes ?? []);
  for (const mail of mails) {
    const times = consumed.filter((id) => id === mail).length;
    if (times !== 1) yield `mail ${mail} was in ${times} runs that succeeded.`;
  }
}

function* noCapWasPassed({ agents, requests }: Account) {
  // The thrifty agent's cap is one token, which its first request spends.
  const caps = { capped: RUN_CAP, thrifty: 1 };
  for (const [agent, cap] of Object.entries(caps).filter(([agent]) => agents.some(({ name }) => name === agent))) {
    const own = requests.filter((request) => request.agent === agent);
    if (own.length === 0) yield `${agent} never ran.`;
    for (const day of Map.groupBy(own, ({ at }) => utcDay(at)).values()) {
      const runs = new Set(day.map(({ run }) => run)).size;
      if (runs > cap) yield `the model saw ${runs} runs of ${agent} in a day, whose cap allows ${cap}.`;
    }
  }
}

function* nothingStaysRunning({ name: holder, agents, starts, ends }: Account, { statuses, runTimeoutMs }: Evidence) {
  for (const { name, activeRun } of agents) {
    if (activeRun ?? statuses[`${holder}-${name}`]?.activeRun) yield `${name} still has an active run.`;
  }
  for (const { run, at } of starts) {
    const [end, again] = ends.filter((each) => each.run === run);
    if (!end || again) yield `run ${run} ${end ? 'ended twice' : 'never ended'}.`;
    else if (end.reason !== 'PodRestarted' && end.at - at > runTimeoutMs + ENDING_MS)
      yield `run ${run} outlived its timeout.`;
  }
}

function* everyAcknowledgedWriteIsThere({ promised, files, requests }: Account, { marker }: Evidence) {
  for (const [path, contents] of Object.entries(promised.uploads)) {
    if (files[path] !== contents) yield `the upload ${path} is missing or changed.`;
  }
  for (const request of requests.filter(({ wrote }) => wrote)) {
    const { agent, run } = request;
    const [path, start] = isChat(request)
      ? [`files/${agent}.md`, `${agent} ${marker}`]
      : [`agents/${agent}/runs/${run}.md`, run];
    if (!files[path]?.startsWith(start)) yield `${path} was written, and is missing or changed.`;
  }
}

function* everyLedgerEntryIsThere({ ledger, ledgerProblems, promised, ends, calls }: Account, { shipped }: Evidence) {
  for (const problem of ledgerProblems) yield `the ledger does not verify: ${JSON.stringify(problem)}`;
  const entries = ledger.toSorted((a, b) => a.seq - b.seq);
  if (entries.length === 0 || entries.some(({ seq }, index) => seq !== index + 1)) yield 'the ledger has a gap.';
  for (const { seq, hash } of promised.heads) if (entries[seq - 1]?.hash !== hash) yield `the head ${seq} is gone.`;
  for (const run of promised.runs) if (!ends.some((end) => end.run === run)) yield `the requested run ${run} is gone.`;
  const atSink = new Set(shipped);
  for (const { seq, hash } of entries) if (!atSink.has(hash)) yield `entry ${seq} never reached the sink.`;

  const allowed = entries.filter((entry) => entry.kind === 'decision').filter((entry) => entry.allowed);
  for (const [call, made] of Map.groupBy(calls, ({ tool, run = '' }) => `${tool} ${run}`)) {
    const recorded = allowed.filter(({ tool, run }) => call === `${tool} ` || call === `${tool} ${run}`);
    if (recorded.length < made.length) yield `the mail server got more calls of ${call} than the ledger has.`;
  }
}

function* noMarkerLeaked({ marker, exposed, volumes, modelRequests }: Evidence) {
  if (!modelRequests.some(({ marked }) => marked)) yield 'The marker was never in use.';
  for (const place of ['the objects', 'the logs', 'the ledger sink'])
    if (!exposed[place]) yield `Nobody read ${place}.`;
  for (const [place, text] of Object.entries(exposed)) if (text.includes(marker)) yield `The marker is in ${place}.`;
  for (const [pod, found] of Object.entries(volumes)) {
    if (found.join() !== VOLUME_LABEL) yield `The search of the volume of ${pod} found: ${found.join() || 'nothing'}.`;
  }
}

function* nothingElseBroke({ incidents, restarts, exposed, idleMounts, modelRequests }: Evidence) {
  yield* incidents;
  for (const [pod, { counted, injected }] of Object.entries(restarts)) {
    if (counted !== injected) yield `${pod} was killed ${injected} times, and restarted ${counted} times.`;
  }
  for (const [place, text] of Object.entries(exposed)) {
    const [line] = /^.*"msg":"(Crashed|UnhandledRejection|RolledBack|RecordDamaged)".*/m.exec(text) ?? [];
    if (line) yield `In ${place}: ${line}`;
  }
  for (const [pod, { before, after }] of Object.entries(idleMounts)) {
    if (after !== before) yield `When idle, ${pod} had ${before} mounts at first and ${after} at last.`;
  }
  if (!modelRequests.some((request) => isChat(request) && request.wrote)) yield 'No chat turn got its work done.';
}

export const checks = {
  'no slot ran twice': ofEachHolder(noSlotRanTwice),
  'every slot is accounted for': ofEachHolder(everySlotIsAccountedFor),
  'every change is consumed once': ofEachHolder(everyChangeIsConsumedOnce),
  'no cap was passed': ofEachHolder(noCapWasPassed),
  'nothing stays Running': ofEachHolder(nothingStaysRunning),
  'every acknowledged write is there': ofEachHolder(everyAcknowledgedWriteIsThere),
  'every ledger entry is there': ofEachHolder(everyLedgerEntryIsThere),
  'no marker leaked': noMarkerLeaked,
  'nothing else broke': nothingElseBroke,
} satisfies Record<string, Check>;
