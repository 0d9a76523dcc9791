// Verifies and decrypts ledger lines, of any number of holders, with nothing but the lines and a reader's key.
import { createSecretKey, type KeyObject } from 'node:crypto';
import { openSealed } from '../../egress/keys/sealed-to.ts';
import { publicKeyObject, type SigningKey } from '../../egress/keys/signing-key.ts';
import type { LedgerHead } from './ids.ts';
import { LedgerChain } from './ledger-chain.ts';
import { verifyEndorsement } from './ledger-key.ts';
import { decryptBody, hashHolds, parseLine, signatureHolds, type LedgerLine, type Opening } from './ledger-line.ts';
import type { LedgerEntry } from './ledger.ts';

const MAX_PROBLEMS = 100;
const MAX_LEDGERS = 100_000;
/** Entries whose epoch may still be opened by a later file. */
const MAX_WAITING = 100_000;

export type LedgerProblem =
  | { kind: 'malformed' | 'newer' | 'edited'; source: string; line: number }
  | { kind: 'missing' | 'reordered' | 'forked' | 'undecryptable'; holder: string; from: number; to: number }
  | { kind: 'unendorsed'; holder: string }
  | { kind: 'headNotFound'; seq: number };

export interface LedgerReport {
  ledgers: { holder: string; signer: string; first: number; head: LedgerHead; entries: number; duplicates: number }[];
  /** Genuine entries that are not sealed to the reader, or whose epoch's first entry is absent. */
  unreadable: number;
  /** Lines that are not ledger entries at all, as in a log. */
  otherLines: number;
  /** The first hundred. */
  problems: LedgerProblem[];
}

export interface Expectations {
  /** Entries up to this one may be absent. */
  after?: number | undefined;
  /** Known from elsewhere. Only a head shows that the newest entries were dropped. */
  heads?: readonly LedgerHead[] | undefined;
}

export class LedgerReader {
  readonly #key: SigningKey | undefined;
  readonly #holder: string | undefined;
  readonly #chains = new Map<string, LedgerChain>();
  /** Null for an epoch that this reader cannot open. */
  readonly #epochs = new Map<string, KeyObject | null>();
  readonly #waiting = new Map<string, LedgerLine[]>();
  readonly #linesRead = new Map<string, number>();
  /** Lines that break off, by their entry. That is no fault once the shipper has written the entry again. */
  readonly #torn = new Map<number, LedgerProblem>();
  readonly #problems: LedgerProblem[] = [];
  #waitingCount = 0;
  #unreadable = 0;
  #otherLines = 0;

  /** Without a key it only verifies. With a holder it passes over everyone else's lines. */
  constructor({ key, holder }: { key?: SigningKey | undefined; holder?: string | undefined }) {
    this.#key = key;
    this.#holder = holder;
  }

  /** Takes the next lines of a source, and gives the new, genuine entries. Thousands at a time is fastest. */
  async read(texts: readonly string[], source: string): Promise<LedgerEntry[]> {
    const before = this.#linesRead.get(source) ?? 0;
    this.#linesRead.set(source, before + texts.length);
    const parsed = texts.map((text, at) => this.#parse(text, source, before + at + 1));
    const genuine = this.#authenticate(parsed);
    const entries: LedgerEntry[] = [];
    for (const [at, line] of parsed.entries()) {
      if (!line) continue;
      const chain = genuine[at];
      if (!chain) {
        this.#report({ kind: 'edited', source, line: before + at + 1 });
        continue;
      }
      const verdict = chain.add(line, source);
      if (verdict === 'duplicate') continue;
      if (verdict !== 'new') this.#reportAt(verdict, line);
      const waited = line.opening ? await this.#openEpoch(chain, line, line.opening) : [];
      if (this.#key) for (const next of [line, ...waited]) this.#decrypt(next, entries);
    }
    return entries;
  }

  finish({ after = 0, heads = [] }: Expectations = {}): LedgerReport {
    const chains = [...this.#chains.values()].filter(({ entries }) => entries > 0);
    for (const problem of this.#torn.values()) this.#report(problem);
    for (const chain of chains) {
      const { holder } = chain;
      if (!chain.endorsed) this.#report({ kind: 'unendorsed', holder });
      for (const gap of chain.gaps(after)) {
        this.#report({ kind: 'missing', holder, ...gap });
      }
    }
    for (const head of heads) {
      const found = head.seq === 0 || chains.some((chain) => chain.endorsed && chain.has(head));
      if (!found) this.#report({ kind: 'headNotFound', seq: head.seq });
    }
    return {
      ledgers: chains.map(({ holder, signer, first, head, entries, duplicates }) => {
        return { holder, signer, first, head, entries, duplicates };
      }),
      unreadable: this.#unreadable + this.#waitingCount,
      otherLines: this.#otherLines,
      problems: this.#problems,
    };
  }

  #parse(text: string, source: string, number: number): LedgerLine | undefined {
    const line = parseLine(text);
    if (typeof line !== 'string') {
      this.#torn.delete(line.seq);
      return (this.#holder ?? line.holder) === line.holder ? line : undefined;
    }
    const [, tornSeq] = /^{"v":1,"seq":(\d+),/.exec(text) ?? [];
    const problem = { kind: line, source, line: number };
    if (tornSeq && this.#torn.size < MAX_PROBLEMS) this.#torn.set(Number(tornSeq), problem);
    else if (text.includes('"signature":')) this.#report(problem);
    else if (text.trim() !== '') this.#otherLines++;
    return undefined;
  }

  /** Backwards, so that one signature vouches for all the entries that lead up to it. */
  #authenticate(lines: readonly (LedgerLine | undefined)[]): (LedgerChain | undefined)[] {
    const genuine = new Array<LedgerChain | undefined>(lines.length);
    const vouched = new Map<LedgerChain, string>();
    for (let at = lines.length - 1; at >= 0; at--) {
      const line = lines[at];
      const chain = line && hashHolds(line) && this.#chainOf(line);
      if (!chain || (vouched.get(chain) !== line.hash && !signatureHolds(line, chain.key))) continue;
      vouched.set(chain, line.prev);
      genuine[at] = chain;
    }
    return genuine;
  }

  #chainOf({ holder, signer }: LedgerLine): LedgerChain | undefined {
    const id = `${signer} ${holder}`;
    if (!this.#chains.has(id)) {
      if (this.#chains.size >= MAX_LEDGERS) throw new Error(`The lines hold more than ${MAX_LEDGERS} ledgers.`);
      try {
        this.#chains.set(id, new LedgerChain(holder, signer, publicKeyObject(signer)));
      } catch {
        return undefined;
      }
    }
    return this.#chains.get(id);
  }

  /** Gives the entries that were waiting for this epoch. */
  async #openEpoch(chain: LedgerChain, line: LedgerLine, { endorsement, keys }: Opening): Promise<LedgerLine[]> {
    if (!chain.endorsed) {
      const named = await verifyEndorsement(endorsement).catch(() => undefined);
      chain.endorsed = named?.holder === chain.holder && named.signer === chain.signer;
    }
    const sealed = this.#key && chain.endorsed && keys[this.#key.publicKey];
    const key = this.#key && sealed ? await openSealed(this.#key, sealed).catch(() => undefined) : undefined;
    const id = epochOf(line);
    this.#epochs.set(id, key ? createSecretKey(key) : null);
    const waited = this.#waiting.get(id) ?? [];
    this.#waiting.delete(id);
    this.#waitingCount -= waited.length;
    return waited;
  }

  #decrypt(line: LedgerLine, into: LedgerEntry[]): void {
    const id = epochOf(line);
    const key = this.#epochs.get(id);
    if (key === undefined && this.#waitingCount < MAX_WAITING) {
      if (!this.#waiting.get(id)?.push(line)) this.#waiting.set(id, [line]);
      this.#waitingCount++;
    } else if (!key) {
      this.#unreadable++;
    } else {
      try {
        const { seq, hash, holder } = line;
        into.push(Object.assign(JSON.parse(decryptBody(line, key)) as LedgerEntry, { seq, hash, holder }));
      } catch {
        this.#reportAt('undecryptable', line);
      }
    }
  }

  #reportAt(kind: 'reordered' | 'forked' | 'undecryptable', { holder, seq }: LedgerLine): void {
    const last = this.#problems.at(-1);
    if (last?.kind === kind && last.holder === holder && last.to === seq - 1) last.to = seq;
    else this.#report({ kind, holder, from: seq, to: seq });
  }

  #report(problem: LedgerProblem): void {
    if (this.#problems.length < MAX_PROBLEMS) this.#problems.push(problem);
  }
}

function epochOf({ signer, holder, epoch }: LedgerLine): string {
  return `${signer} ${holder} ${epoch}`;
}
