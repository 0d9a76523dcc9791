import { utcDay } from '../../crds/decide.ts';
import { DAY, HOUR, parseDuration } from '../../crds/duration.ts';
import type { AskSubject } from '../api/ask.ts';
import { agentIdOf } from '../api/ids.ts';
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
const TOKENS_REPORTED_AFTER_MS = 1000;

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
  readonly runs: Runs = new Runs(this);
  readonly feeds = new Feeds(this);
  readonly chat = new Chat(this);
  /** The id under which each agent in force has been reported, by the key of its journal. */
  readonly #reported = new Map<string, string>();
  readonly #onLedger: () => void;
  #expireSessionsAt: number;
  #reviewing = false;
  /** Whose token counts have grown since they were reported. Chat's is `undefined`. */
  readonly #metered = new Set<string | undefined>();
  #tokensSpentOn: number | undefined;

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
    folder.onLockChange = () => {
      this.changed();
      void this.runs.measureStorage();
    };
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
    for (const id of this.agentIds()) pod.changes.mark(terms.holder, id);
  }

  /** After anything that may bear on every agent. */
  termsChanged(): void {
    this.#readLimits();
    for (const key of new Set([...Object.keys(this.journal.state.agents), ...this.#reported.keys()])) this.changed(key);
    for (const id of this.definitions.verdicts.keys()) this.offerChanged(id);
    this.changed();
    this.review();
  }

  /** After anything that may have reached or lifted a limit of the whole holder. */
  checkLimits(): void {
    if (this.#readLimits()) this.termsChanged();
  }

  changed(key?: string): void {
    const { pod, terms } = this;
    if (key === undefined) return pod.changes.mark(terms.holder);
    // Only ids that the cluster has been shown: the key of a private agent is a digest of its name.
    const revision = this.roster.get(key)?.revision;
    const id = revision && (revision.privateId ?? key);
    for (const shown of new Set([id, this.#reported.get(key)])) if (shown) pod.changes.mark(terms.holder, shown);
    if (id) this.#reported.set(key, id);
    else this.#reported.delete(key);
    pod.changes.mark(terms.holder);
  }

  /**
   * For an id that the cluster chose. It never touches the journal of that name: a private agent that stirred when the
   * cluster offered its name would confirm the guess.
   */
  offerChanged(id: string): void {
    this.pod.changes.mark(this.terms.holder, id);
  }

  /** Makes the operator offer again. */
  outdateOffer(id: string): void {
    const verdict = this.definitions.verdicts.get(id);
    if (!verdict) return;
    verdict.offer = undefined;
    this.offerChanged(id);
  }

  /** Coalesced, and never inside the commit that caused it. */
  review(): void {
    if (this.#reviewing) return;
    this.#reviewing = true;
    setImmediate(() => {
      this.#reviewing = false;
      this.asks.withdraw((subject) => this.#isAboutRemovedAgent(subject));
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
    return [...new Set([...this.#reported.values(), ...this.definitions.verdicts.keys()])];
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

  #isAboutRemovedAgent(subject: AskSubject): boolean {
    const name = 'agent' in subject ? subject.agent : undefined;
    return name !== undefined && !this.journal.state.agents[agentIdOf(name)]?.revision;
  }

  #observe(events: readonly JournalEvent[]): void {
    this.checkLimits();
    if (events.length === 1 && events[0]?.type === 'tokens') return this.#reportTokensSoon(events[0].agent);
    if (events.length === 0) this.#onLedger();
    this.changed();
    for (const event of events) {
      if (event.type === 'removed') this.#outdateAfterRemoval(event.agent);
      if (event.type !== 'declined' && 'agent' in event && event.agent) this.changed(event.agent);
      if (event.type === 'paymentRequired') this.termsChanged();
      if (event.type === 'admitted' || event.type === 'ended') this.chat.review();
      if (!ROUTINE_EVENTS.has(event.type)) this.review();
    }
  }

  /** Or each model call would cost a round of the operator's long poll, and a status write. */
  #reportTokensSoon(key: string | undefined): void {
    if (this.#metered.has(key)) return;
    this.#metered.add(key);
    setTimeout(() => {
      this.#metered.delete(key);
      this.changed(key);
    }, TOKENS_REPORTED_AFTER_MS).unref();
  }

  /** Any other refusal still stands, and needed no signature: to outdate it would confirm a guess at the name. */
  #outdateAfterRemoval(key: string): void {
    const refusal = this.definitions.verdicts.get(key)?.refusal;
    if (refusal === undefined || refusal === 'NameTaken') this.outdateOffer(key);
  }

  /** Says whether they differ from the last reading. */
  #readLimits(): boolean {
    const { roster, journal } = this;
    const before = [this.#tokensSpentOn, roster.ledgerFull];
    const today = utcDay(Date.now());
    this.#tokensSpentOn = roster.tokensSpent(today) ? today : undefined;
    roster.ledgerFull = journal.record.ledger.full;
    return before[0] !== this.#tokensSpentOn || before[1] !== roster.ledgerFull;
  }
}
