import type { KeyObject } from 'node:crypto';
import type { LedgerHead } from './ids.ts';
import type { LedgerLine } from './ledger-line.ts';

/** Enough to tell signed entries apart, in eight bytes each. Nothing is believed because of it. */
function shortHash(hash: string): number {
  return Number.parseInt(hash.slice(0, 12), 16) || 0;
}

/** The genuine entries seen so far of one folder's ledger, in whatever order they came. */
export class LedgerChain {
  readonly holder: string;
  readonly signer: string;
  readonly key: KeyObject;
  /** Whether the holder's key has vouched for the signer. */
  endorsed = false;
  entries = 0;
  duplicates = 0;
  head: LedgerHead = { seq: 0, hash: '' };
  readonly #hashes: number[] = [];
  readonly #prevs: number[] = [];
  /** Entries that share a number with an earlier one. */
  readonly #rivals = new Set<number>();
  readonly #runs: { from: number; to: number }[] = [];
  #source = '';
  #highestInSource = 0;

  constructor(holder: string, signer: string, key: KeyObject) {
    this.holder = holder;
    this.signer = signer;
    this.key = key;
  }

  /** Order counts within a source only: several shippers may each have had a turn. */
  add({ seq, hash, prev }: LedgerLine, source: string): 'new' | 'duplicate' | 'forked' | 'reordered' {
    if (source !== this.#source) [this.#source, this.#highestInSource] = [source, 0];
    const isLate = seq < this.#highestInSource;
    this.#highestInSource = Math.max(this.#highestInSource, seq);
    if (this.has({ seq, hash })) {
      this.duplicates++;
      return 'duplicate';
    }
    this.entries++;
    if (seq > this.head.seq) this.head = { seq, hash };
    if (this.#hashes[seq] !== undefined) {
      this.#rivals.add(shortHash(hash));
      return 'forked';
    }
    const own = (this.#hashes[seq] = shortHash(hash));
    const before = (this.#prevs[seq] = shortHash(prev));
    const run = this.#runs.at(-1);
    if (run?.to === seq - 1) run.to = seq;
    else this.#runs.push({ from: seq, to: seq });
    if ((this.#hashes[seq - 1] ?? before) !== before || (this.#prevs[seq + 1] ?? own) !== own) return 'forked';
    return isLate ? 'reordered' : 'new';
  }

  has({ seq, hash }: LedgerHead): boolean {
    return this.#hashes[seq] === shortHash(hash) || this.#rivals.has(shortHash(hash));
  }

  get first(): number {
    return this.#runs.reduce((least, { from }) => Math.min(least, from), this.head.seq);
  }

  /** The numbers after `after` and before the head that no entry has. */
  gaps(after: number): { from: number; to: number }[] {
    const gaps = [];
    let next = after + 1;
    for (const { from, to } of this.#runs.toSorted((a, b) => a.from - b.from)) {
      if (from > next) gaps.push({ from: next, to: from - 1 });
      next = Math.max(next, to + 1);
    }
    return gaps;
  }
}
