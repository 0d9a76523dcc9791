import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { decide, utcDay, type Decision, type Slot } from '../../crds/decide.ts';
import { agentDirectory } from '../api/folder-layout.ts';
import type { ActiveRun, RunReason } from '../api/state.ts';
import type { HolderParts } from '../holders/parts.ts';
import { on, type AgentInForce } from '../holders/roster.ts';
import type { JournalEvent } from '../journal/events.ts';
import { count } from '../pod/counters.ts';
import type { Ending } from './routine-worker.ts';
import { Run } from './run.ts';

const RETRY_ENDING_MS = 1000;

/** Admits a holder's runs against their journal, and sees each to its end. */
export class Runs {
  storageFull = false;
  readonly #parts: HolderParts;
  readonly #active = new Map<string, { run: Run; done: Promise<void> }>();
  #closed = false;

  constructor(parts: HolderParts) {
    this.#parts = parts;
  }

  /** After a restart: a run that had started is lost, and one that had not goes back in the queue. */
  recover(): void {
    for (const [key, { run }] of Object.entries(this.#parts.journal.state.agents)) {
      if (run?.startedAt !== undefined) this.#end(key, { outcome: 'Lost', reason: 'PodRestarted' });
      else if (run) this.#follow(key, Promise.resolve());
    }
  }

  decide(found: AgentInForce): Decision {
    const { roster } = this.#parts;
    return decide(roster.scheduleOf(found), roster.recordOf(found), Date.now());
  }

  /** Journals the slot if this journal names it now. Resolves with the run's id once that is durable. */
  async admit(found: AgentInForce, slot: Slot): Promise<string | undefined> {
    const { record } = this.#parts.journal;
    // On a full volume each run would fail before it started, and the next would be due at once.
    if (record.refused) await record.commit([]);
    const decision = this.decide(found);
    if (this.#closed || decision.kind !== 'run' || !isDeepStrictEqual(decision.slot, slot)) return undefined;
    const { pod, journal, roster } = this.#parts;
    const { skipped } = decision;
    const at = Date.now();
    const run = `${new Date(at)
      .toISOString()
      .replace(/[-:]|\..*/g, '')
      .replace('T', '-')}-${randomBytes(3).toString('hex')}`;
    if (skipped > 0) count(pod.counters.skippedSlots, skipReason(found, roster.scheduleOf(found)), skipped);
    const durable = journal.commit([{ type: 'admitted', agent: found.key, run, slot, skipped, at }]);
    this.#follow(found.key, durable);
    await durable;
    return run;
  }

  activeRun(key: string): ActiveRun | undefined {
    const open = this.#parts.journal.state.agents[key]?.run;
    if (!open) return undefined;
    const { id, slot, admittedAt, startedAt } = open;
    return { id, slot, admittedAt, startedAt, phase: this.#active.get(key)?.run.phase ?? 'Queued' };
  }

  phases(): ActiveRun['phase'][] {
    return [...this.#active.values()].map(({ run }) => run.phase);
  }

  async cancel(key: string): Promise<void> {
    const active = this.#active.get(key);
    active?.run.stop({ outcome: 'Cancelled' });
    await active?.done;
  }

  /** Ends the runs that may no longer go on. A pause or a lowered cap lets a started run finish. */
  review(): void {
    for (const [key, { run }] of this.#active) {
      const reason = this.#reasonToStop(key, run);
      if (reason) run.stop({ outcome: 'Cancelled', reason });
    }
  }

  /** Queued runs stay in the journal. Started ones end as given, or with no ending are left to finish. */
  async close(ending?: Ending): Promise<void> {
    this.#closed = true;
    for (const { run } of this.#active.values()) {
      if (run.phase !== 'Running') run.stop();
      else if (ending) run.stop(ending);
    }
    await Promise.all([...this.#active.values()].map(({ done }) => done));
  }

  #reasonToStop(key: string, run: Run): RunReason | undefined {
    const { roster, terms } = this.#parts;
    const found = roster.get(key);
    if (!found) return 'DefinitionRemoved';
    if (run.phase === 'Running') return undefined;
    if (roster.pausesOf(found).length > 0) return 'Paused';
    const { runs } = on(utcDay(Date.now()), found.agent.counts);
    return runs >= terms.runsPerDay(found.revision.definition) ? 'RunCapReached' : undefined;
  }

  #follow(key: string, admitted: Promise<void>): void {
    const { pod, journal, terms } = this.#parts;
    const open = journal.state.agents[key]?.run;
    if (!open) return;
    const run = new Run(this.#parts, key, open);
    const done = admitted
      .then(() => pod.pool.afterHolds())
      .then(() => run.execute())
      .then((ending) => ending && this.#explain(ending))
      .catch((error: unknown): Ending => {
        pod.events.fault('RunFault', error, terms.holder);
        return { outcome: 'Failed', reason: 'RecordUnwritable' };
      })
      .then(async (ending) => {
        // A journal that refuses the ending would leave the agent running for ever.
        while (ending && !this.#end(key, ending) && !this.#closed) await sleep(RETRY_ENDING_MS);
        this.#active.delete(key);
        if (ending?.reason === 'PaymentRequired') await this.#writePauseNotes();
      });
    this.#active.set(key, { run, done });
  }

  async #explain(ending: Ending): Promise<Ending> {
    await this.measureStorage();
    const unexplained =
      ending.reason === 'ModelError' || ending.reason === 'WorkerExited' || ending.reason === 'WorkerFailedToStart';
    return this.storageFull && unexplained ? { outcome: 'Failed', reason: 'StorageFull' } : ending;
  }

  async measureStorage(): Promise<void> {
    const full = await this.#parts.folder.isFull().catch(() => false);
    if (full === this.storageFull) return;
    this.storageFull = full;
    this.#parts.changed();
  }

  /** Says whether the journal took it. */
  #end(key: string, { outcome, reason }: Ending): boolean {
    const { pod, journal } = this.#parts;
    const agent = journal.state.agents[key];
    if (!agent?.run) return true;
    const events: JournalEvent[] = [{ type: 'ended', agent: key, outcome, reason, at: Date.now() }];
    if (reason === 'PaymentRequired') events.push({ type: 'paymentRequired', required: true });
    const { id: run, slot } = agent.run;
    journal.note(events, [
      { kind: 'run', agent: agent.name, run, slot, phase: outcome, reason, tokens: agent.runTokens },
    ]);
    if (journal.state.agents[key]?.run) return false;
    count(pod.counters.runs, outcome);
    return true;
  }

  async #writePauseNotes(): Promise<void> {
    const { pod, roster, files, terms } = this.#parts;
    const note = [
      '# Paused',
      '',
      `At ${new Date().toISOString()} the model answered 402 Payment Required, so all of your agents were paused.`,
      'Settle the account, then run `holdfast agent resume --all`.',
      '',
    ].join('\n');
    const notes = roster.all().map(({ agent }) => [`${agentDirectory(agent.name)}/runs/paused.md`, note] as const);
    await files
      .write(Object.fromEntries(notes))
      .catch((error: unknown) => pod.events.fault('PauseNoteFailed', error, terms.holder));
  }
}

/** Judged by what held the first of the skipped slots. */
function skipReason(
  { agent }: AgentInForce,
  { runsPerDay, minIntervalMs }: { runsPerDay: number; minIntervalMs: number },
): string {
  const [last] = agent.runs;
  if (agent.counts.runs >= runsPerDay) return 'RunCapReached';
  if (last && Date.now() - last.endedAt < 1000) return 'Running';
  return last?.startedAt !== undefined && Date.now() - last.startedAt < minIntervalMs + 1000 ? 'MinInterval' : 'Missed';
}
