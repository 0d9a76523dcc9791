import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { deriveFromFolderKey } from '../api/folder-key.ts';
import type { LedgerHead } from '../api/ids.ts';
import { ledgerSigningKey, verifyEndorsement } from '../api/ledger-key.ts';
import { EMPTY_HEAD, type LedgerEvent } from '../api/ledger.ts';
import { CommitFailed, RecordExists, WrongFolderKey } from './errors.ts';
import { Journal } from './journal.ts';
import { bodyOf, LedgerSealer, type LedgerOwner } from './ledger-sealer.ts';
import { LedgerStore, type LedgerIndex } from './ledger-store.ts';

const defaultLimits = {
  /** The journal is compacted when it has grown by this, or by its snapshot's size if that is more. */
  compactAfterBytes: 64 * 1024,
  /** Changes that wait for a disk that refuses them. */
  backlogBytes: 8 * 2 ** 20,
  /** Past this, no more tool calls are recorded, and so none is made. */
  unshippedBytes: 128 * 2 ** 20,
  /** Shipped entries stay readable on the pod, since the operator that says they were shipped is not trusted. */
  keptShippedBytes: 8 * 2 ** 20,
  /** With no sink, the oldest entries give way past this. */
  keptWithoutSinkBytes: 32 * 2 ** 20,
};

export interface RecordOptions<State, Event> {
  /** `volume.holderDir(key)`. */
  dir: string;
  folderKey: Uint8Array;
  /** Mutates the state. It must not throw, and must depend on nothing but its arguments. */
  reduce: (state: State, event: Event) => void;
  /** The auditors' keys. The holder can always read. */
  ledgerReaders: readonly string[];
  /** Whether entries will be shipped, and so must be kept until they are. Absent means yes. */
  hasSink?: () => boolean;
  limits?: Partial<typeof defaultLimits>;
}

export interface NewRecordOptions<State, Event> extends RecordOptions<State, Event> {
  initial: State;
  /** The wallet's `endorseLedger`. */
  endorsement: string;
}

export interface Ledger {
  /** The newest durable entry. */
  readonly head: LedgerHead;
  readonly shipped: number;
  /** So much waits for the sink that no decision is recorded. */
  readonly full: boolean;
  contains(head: LedgerHead): Promise<boolean>;
  /** A page may be shorter than `limit`. Ask again after `last` until one is empty. */
  read(afterSeq: number, limit: number): Promise<{ lines: string[]; last: number }>;
  /** Stored with the next commit. A crash before that only ships some entries twice. */
  markShipped(seq: number): void;
  setReaders(keys: readonly string[]): Promise<void>;
  /** After an accepted restore: the next entry follows this head, so that shipped entries keep one history. */
  continueAfter(head: LedgerHead): Promise<void>;
}

interface Snapshot<State> {
  owner: LedgerOwner;
  ledger: LedgerIndex;
  state: State;
}

interface Frame<Event> {
  commits: Event[][];
  lines: string[];
  shipped: number;
}

/** Commits that will share one write. */
interface Group {
  commits: string[];
  bodies: string[];
  bytes: number;
  durable: Promise<void>;
}

/** What the gateway knows of a holder: a state, the events that change it, and the ledger. */
export class HolderRecord<State, Event> {
  readonly state: State;
  readonly ledger: Ledger;
  readonly #reduce: (state: State, event: Event) => void;
  readonly #limits: typeof defaultLimits;
  readonly #hasSink: () => boolean;
  readonly #owner: LedgerOwner;
  readonly #journal: Journal;
  readonly #store: LedgerStore;
  readonly #sealer: LedgerSealer;
  #snapshotBytes: number;
  #storedShipped: number;
  #gathering: Group | undefined;
  /** Applied and sealed, but not yet on disk. It outlives a failed write, since the state cannot take it back. */
  #unwritten = { commits: [] as string[], lines: [] as string[], bytes: 0 };
  #refused = false;
  readonly #inTurn = pLimit(1);
  #closed: Promise<void> | undefined;

  private constructor(options: RecordOptions<State, Event>, journal: Journal, [first = '', ...rest]: string[]) {
    const snapshot = JSON.parse(first) as Snapshot<State>;
    const store = new LedgerStore(options.dir, recordKey(options.folderKey), snapshot.ledger);
    for (const payload of rest) {
      const frame = JSON.parse(payload) as Frame<Event>;
      for (const event of frame.commits.flat()) options.reduce(snapshot.state, event);
      store.add(frame.lines);
      store.shipped = frame.shipped;
    }
    this.state = snapshot.state;
    this.#reduce = options.reduce;
    this.#limits = { ...defaultLimits, ...options.limits };
    this.#hasSink = options.hasSink ?? (() => true);
    this.#owner = snapshot.owner;
    this.#journal = journal;
    this.#store = store;
    this.#sealer = new LedgerSealer(snapshot.owner, ledgerSigningKey(options.folderKey), store.head);
    this.#snapshotBytes = Buffer.byteLength(first);
    this.#storedShipped = store.shipped;
    this.ledger = this.#ledgerView();
  }

  static exists(dir: string): Promise<boolean> {
    return Journal.exists(dir);
  }

  static async create<State, Event>(options: NewRecordOptions<State, Event>): Promise<HolderRecord<State, Event>> {
    const { dir, folderKey, endorsement, initial } = options;
    const { holder, signer } = await verifyEndorsement(endorsement);
    if (signer !== ledgerSigningKey(folderKey).publicKey) {
      throw new WrongFolderKey("The ledger's endorsement was made for another folder key.");
    }
    if (await Journal.exists(dir)) throw new RecordExists('This holder already has a record on this volume.');
    const ledger = { head: EMPTY_HEAD, shipped: 0, segments: [] };
    const snapshot = JSON.stringify({ owner: { holder, endorsement }, ledger, state: initial });
    await (await Journal.create(dir, recordKey(folderKey), snapshot)).close();
    return HolderRecord.open(options);
  }

  static async open<State, Event>(options: RecordOptions<State, Event>): Promise<HolderRecord<State, Event>> {
    const { journal, payloads } = await Journal.open(options.dir, recordKey(options.folderKey));
    try {
      const record = new HolderRecord(options, journal, payloads);
      await record.#sealer.setReaders(options.ledgerReaders);
      return record;
    } catch (error) {
      await journal.close();
      throw error;
    }
  }

  /** Changes the state at once, and resolves when the events and the ledger entries are durable, all or none. */
  async commit(events: readonly Event[], ledgerEvents: readonly LedgerEvent[] = []): Promise<void> {
    this.#admit(ledgerEvents);
    const now = Date.now();
    const bodies = ledgerEvents.map((event) => bodyOf(event, now));
    const commit = JSON.stringify(events);
    // The reducer gets what a replay would give it, and shares no object with the caller.
    for (const event of JSON.parse(commit) as Event[]) this.#reduce(this.state, event);

    const group = (this.#gathering ??= this.#gather());
    if (events.length > 0) group.commits.push(commit);
    for (const body of bodies) group.bodies.push(body);
    group.bytes += bodies.reduce((sum, body) => sum + body.length, commit.length);
    return group.durable;
  }

  /** The disk refused the last write. Any commit tries it again, even an empty one. */
  get refused(): boolean {
    return this.#refused;
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#inTurn(async () => {
      // Whoever made these commits has already been told that they failed.
      await this.#append().catch(() => undefined);
      await this.#journal.close();
    }));
  }

  #admit(ledgerEvents: readonly LedgerEvent[]): void {
    if (this.#closed) throw new CommitFailed('The record is closed.', false);
    if (this.#unwritten.bytes > this.#limits.backlogBytes && this.#refused) {
      // Try the disk again, or the backlog would never clear.
      this.#gathering ??= this.#gather();
      throw new CommitFailed('The volume has refused too many writes. Make room on it.', false);
    }
    if (ledgerEvents.some(({ kind }) => kind === 'decision') && this.ledger.full) {
      throw new CommitFailed('Too much of the ledger waits to be shipped. Check the ledger sink.', false);
    }
  }

  #gather(): Group {
    const { promise: durable, resolve, reject } = Promise.withResolvers<void>();
    const group: Group = { commits: [], bodies: [], bytes: 0, durable };
    durable.catch(() => undefined);
    void this.#inTurn(async () => {
      await setImmediate();
      this.#gathering = undefined;
      // Taken now, while the state holds this group's events and no later ones.
      const state = this.#compactionIsDue(group) ? JSON.stringify(this.state) : undefined;
      try {
        this.#unwritten.commits = this.#unwritten.commits.concat(group.commits);
        this.#unwritten.bytes += group.bytes;
        await this.#sealer.seal(group.bodies, this.#unwritten.lines);
        await this.#append();
      } catch (cause) {
        this.#refused = true;
        reject(new CommitFailed('The record could not be written. The volume may be full.', true, cause));
        return;
      }
      resolve();
      // If this fails the journal is still whole, and the next commit tries again.
      if (state !== undefined) await this.#compact(state).catch(() => undefined);
    });
    return group;
  }

  async #append(): Promise<void> {
    const { commits, lines } = this.#unwritten;
    const { shipped } = this.#store;
    if (commits.length === 0 && lines.length === 0 && shipped === this.#storedShipped) return;
    await this.#journal.append(`{"commits":[${commits.join()}],"lines":${JSON.stringify(lines)},"shipped":${shipped}}`);
    this.#unwritten = { commits: [], lines: [], bytes: 0 };
    this.#refused = false;
    this.#storedShipped = shipped;
    this.#store.add(lines);
  }

  #compactionIsDue(group: Group): boolean {
    const grown = this.#journal.bytes - this.#snapshotBytes + group.bytes;
    return grown > Math.max(this.#limits.compactAfterBytes, this.#snapshotBytes);
  }

  #compact(state: string): Promise<void> {
    const retention = this.#hasSink()
      ? { expendableUpTo: this.#store.shipped, keptBytes: this.#limits.keptShippedBytes }
      : { expendableUpTo: Infinity, keptBytes: this.#limits.keptWithoutSinkBytes };
    return this.#store.spill(retention, async (index) => {
      const snapshot = `{"owner":${JSON.stringify(this.#owner)},"ledger":${JSON.stringify(index)},"state":${state}}`;
      await this.#journal.restart(snapshot);
      this.#snapshotBytes = Buffer.byteLength(snapshot);
    });
  }

  #ledgerView(): Ledger {
    const store = this.#store;
    const isFull = () => this.#hasSink() && store.unshippedBytes > this.#limits.unshippedBytes;
    return {
      get full() {
        return isFull();
      },
      get head() {
        return store.head;
      },
      get shipped() {
        return store.shipped;
      },
      contains: (head) => store.contains(head),
      read: (afterSeq, limit) => store.read(afterSeq, limit),
      markShipped: (seq) => {
        store.shipped = Math.max(store.shipped, Math.min(seq, store.head.seq));
      },
      setReaders: (keys) => this.#inTurn(() => this.#sealer.setReaders(keys)),
      continueAfter: (head) => this.#inTurn(() => this.#sealer.continueAfter(head)),
    };
  }
}

function recordKey(folderKey: Uint8Array): Buffer {
  return deriveFromFolderKey(folderKey, 'record');
}
