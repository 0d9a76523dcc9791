import { utcDay } from '../../crds/decide.ts';
import { DAY, HOUR, parseDuration } from '../../crds/duration.ts';
import type { AgentState } from '../api/state.ts';
import { Chat } from '../chat/chat.ts';
import type { JournalEvent } from '../journal/events.ts';
import { Journal, type JournalRecord } from '../journal/journal.ts';
import type { Services } from '../pod/services.ts';
import { Feeds } from '../runs/feeds.ts';
import type { Ending } from '../runs/routine-worker.ts';
import { Runs } from '../runs/runs.ts';
import { FolderFiles } from '../sandbox/folder-files.ts';
import type { Folder } from '../sealing/folder.ts';
import { Asks } from './asks.ts';
import { Definitions } from './definitions.ts';
import type { HolderParts } from './parts.ts';
import { on, Roster, type AgentInForce } from './roster.ts';
import type { Terms } from './terms.ts';

const REPORTED_RUNS = 10;

/** These bear on no feed and no queued run, and are the most frequent. */
const ROUTINE_EVENTS = new Set<JournalEvent['type']>([
  'admitted',
  'started',
  'ended',
  'tokens',
  'changesArrived',
  'passUsed',
  'requested',
]);

/** A holder whose record is open: everything that runs for them, and what the cluster may know of it. */
export class ConsentedHolder implements HolderParts {
  readonly pod: Services;
  readonly terms: Terms;
  readonly journal: Journal;
  readonly roster: Roster;
  readonly asks: Asks;
  readonly definitions: Definitions;
  readonly folder: Folder;
  readonly files: FolderFiles;
  readonly runs = new Runs(this);
  readonly feeds = new Feeds(this);
  readonly chat = new Chat(this);
  /** The ids under which each agent has been reported, by the key of its journal. */
  readonly #reported = new Map<string, string[]>();
  readonly #onLedger: () => void;
  #expireSessionsAt: number;
  #reviewing = false;
  #overTokenCap = false;

  constructor(pod: Services, terms: Terms, record: JournalRecord, folder: Folder, onLedger: () => void) {
    this.pod = pod;
    this.terms = terms;
    this.journal = new Journal(record, {
      changed: (events) => this.#observe(events),
      failed: (error) => pod.events.fault('RecordUnwritable', error, terms.holder),
    });
    this.roster = new Roster(record.state, terms);
    this.asks = new Asks(this.journal);
    this.definitions = new Definitions(this.journal, terms, this.asks);
    this.folder = folder;
    this.files = new FolderFiles(pod.sandboxes, folder);
    this.#onLedger = onLedger;
    this.#expireSessionsAt = Date.now() + Math.min(this.#retentionMs, HOUR);
    folder.onLockChange = () => this.changed();
  }

  start(): void {
    // The conversations that were waiting for these are gone.
    this.asks.withdraw((subject) => subject.kind === 'call' && subject.agent === undefined);
    this.runs.recover();
    this.termsChanged();
    void this.runs.measureStorage();
  }

  /** With no ending, started runs are left to finish. */
  async close(ending?: Ending): Promise<void> {
    const { pod, terms } = this;
    this.feeds.close();
    this.chat.close();
    await this.runs.close(ending);
    await pod.pool.stopAll(terms.holder);
    pod.tools.forget(terms.holder);
    await Promise.all([this.folder.close(), this.journal.record.close()]).catch((error: unknown) =>
      pod.events.fault('CloseFailed', error, terms.holder),
    );
    for (const id of [...this.#reported.values()].flat()) pod.changes.mark(terms.holder, id);
  }

  /** After anything that may bear on every agent. */
  termsChanged(): void {
    for (const key of new Set([...Object.keys(this.journal.state.agents), ...this.#reported.keys()])) this.changed(key);
    this.changed();
    this.review();
  }

  changed(key?: string): void {
    const { pod, terms } = this;
    if (key === undefined) return pod.changes.mark(terms.holder);
    // Only ids that the cluster has been shown: the key of a private agent is a digest of its name.
    const ids = this.#idsOf(key);
    for (const id of new Set([...ids, ...(this.#reported.get(key) ?? [])])) pod.changes.mark(terms.holder, id);
    if (ids.length > 0) this.#reported.set(key, ids);
    else this.#reported.delete(key);
    pod.changes.mark(terms.holder);
  }

  /** Coalesced, and never inside the commit that caused it. */
  review(): void {
    if (this.#reviewing) return;
    this.#reviewing = true;
    setImmediate(() => {
      this.#reviewing = false;
      this.runs.review();
      this.feeds.review();
      this.chat.review();
    });
  }

  async expireSessions(): Promise<void> {
    if (Date.now() < this.#expireSessionsAt) return;
    this.#expireSessionsAt = Date.now() + Math.min(this.#retentionMs, DAY);
    await this.files.expireSessions(Date.now() - this.#retentionMs);
    await this.runs.measureStorage();
  }

  agentIds(): string[] {
    return [...this.#reported.values()].flat();
  }

  /** The key of the agent that the cluster knows by this id. */
  keyOf(id: string): string | undefined {
    if (this.#reported.get(id)?.includes(id)) return id;
    return this.#reported.entries().find(([, ids]) => ids.includes(id))?.[0];
  }

  agentState(id: string): AgentState | undefined {
    const found = this.roster.knownAs(id);
    const verdict = this.definitions.verdicts.get(id);
    if (found) return { ...this.stateOf(found), ...verdict };
    if (!verdict) return undefined;
    const pausedBy = this.roster.clusterPausesOf(id);
    const record = { paused: pausedBy.length > 0, active: false, day: 0, runsToday: 0, tokensSpent: false };
    const counts = { waitingChanges: 0, setAsideChanges: 0, admittedSlots: 0, skippedSlots: 0, tokensToday: 0 };
    return { holder: this.terms.holder, id, private: false, ...verdict, record, pausedBy, ...counts, runs: [] };
  }

  stateOf(found: AgentInForce): AgentState {
    const { key, agent, revision } = found;
    const record = this.roster.recordOf(found);
    return {
      holder: this.terms.holder,
      id: revision.privateId ?? key,
      private: revision.privateId !== undefined,
      // A digest would let the cluster confirm a guess at a private agent's text.
      acceptedDigest: revision.privateId ? undefined : revision.digest,
      schedule: this.roster.scheduleOf(found),
      record,
      pausedBy: this.roster.pausesOf(found),
      feed: this.feeds.stateOf(key),
      waitingChanges: agent.waiting.length,
      setAsideChanges: agent.setAside.length,
      admittedSlots: agent.admittedSlots,
      skippedSlots: agent.skippedSlots,
      tokensToday: on(record.day, agent.counts).tokens,
      requestToken: agent.requestToken,
      activeRun: this.runs.activeRun(key),
      runs: agent.runs.slice(0, REPORTED_RUNS),
    };
  }

  get #retentionMs(): number {
    return parseDuration(this.pod.runtime.limits.sessionRetention);
  }

  #idsOf(key: string): string[] {
    const revision = this.roster.get(key)?.revision;
    const declared = this.definitions.verdicts.has(key) || (revision && !revision.privateId);
    return [...(declared ? [key] : []), ...(revision?.privateId ? [revision.privateId] : [])];
  }

  #observe(events: readonly JournalEvent[]): void {
    if (events.length === 0) this.#onLedger();
    this.changed();
    for (const event of events) {
      // The holder's own change outdates the verdict on the cluster's offer, so the operator will offer again.
      if (event.type === 'removed' || event.type === 'declined') this.definitions.outdate(event.agent);
      if ('agent' in event && event.agent) this.changed(event.agent);
      if (event.type === 'paymentRequired' || (event.type === 'tokens' && this.#crossedTokenCap())) this.termsChanged();
      if (event.type === 'admitted' || event.type === 'ended') this.chat.review();
      if (!ROUTINE_EVENTS.has(event.type)) this.review();
    }
  }

  #crossedTokenCap(): boolean {
    const before = this.#overTokenCap;
    this.#overTokenCap = this.roster.tokensSpent(utcDay(Date.now()));
    return this.#overTokenCap !== before;
  }
}
