import { constants } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { LedgerHead } from '../api/ids.ts';
import { seqOfLine, type LedgerLine } from '../api/ledger-line.ts';
import { createPlainFile, openPlainFile, syncDirectory, writeAll } from '../volume/plain-file.ts';
import { RecordDamaged } from './errors.ts';
import { decodeFile, encodeFile, encodeFrame, type FileEnd } from './frames.ts';

const PREFIX = 'ledger-';
const SEGMENT_BYTES = 256 * 1024;
const MAX_PAGE_BYTES = 4 * 2 ** 20;

/** A file of entries, named after its first. It starts with an epoch, so it can be read when older ones are gone. */
export interface Segment {
  first: number;
  last: number;
  end: FileEnd;
}

/** What a snapshot holds of the ledger. */
export interface LedgerIndex {
  head: LedgerHead;
  shipped: number;
  segments: Segment[];
}

/** Of the entries up to `expendableUpTo`, only the newest `keptBytes` stay. */
interface Retention {
  expendableUpTo: number;
  keptBytes: number;
}

function hashOfLine(text: string): string {
  return (JSON.parse(text) as LedgerLine).hash;
}

/** The durable entries: the newest in the journal and in memory, the rest in segments. */
export class LedgerStore {
  readonly #dir: string;
  readonly #key: Buffer;
  #segments: Segment[];
  #recent: string[] = [];
  head: LedgerHead;
  shipped: number;

  constructor(dir: string, key: Buffer, index: LedgerIndex) {
    this.#dir = dir;
    this.#key = key;
    this.#segments = index.segments;
    this.head = index.head;
    this.shipped = index.shipped;
  }

  get unshippedBytes(): number {
    return this.#segments.reduce((sum, { last, end }) => (last > this.shipped ? sum + end.bytes : sum), 0);
  }

  add(lines: readonly string[]): void {
    for (const line of lines) this.#recent.push(line);
    const last = lines.at(-1);
    if (last) this.head = { seq: seqOfLine(last), hash: hashOfLine(last) };
  }

  async read(afterSeq: number, limit: number): Promise<{ lines: string[]; last: number }> {
    const lines: string[] = [];
    let last = afterSeq;
    let bytes = 0;
    for (;;) {
      const segment = this.#segments.find((candidate) => candidate.last > last);
      for (const line of segment ? await this.#readSegment(segment) : this.#recent) {
        if (lines.length >= limit || bytes >= MAX_PAGE_BYTES) return { lines, last };
        if (seqOfLine(line) <= last) continue;
        lines.push(line);
        last = seqOfLine(line);
        bytes += line.length;
      }
      if (!segment || lines.length >= limit) return { lines, last };
    }
  }

  /** A head whose entry is no longer kept counts as contained: the ledger has gone past it. */
  async contains({ seq, hash }: LedgerHead): Promise<boolean> {
    if (seq >= this.head.seq) return seq === this.head.seq && hash === this.head.hash;
    const [line] = (await this.read(seq - 1, 1)).lines;
    return line !== undefined && (seqOfLine(line) > seq || hashOfLine(line) === hash);
  }

  /** Moves recent entries to segments. Nothing changes here unless `save` makes the new index durable. */
  async spill({ expendableUpTo, keptBytes }: Retention, save: (index: LedgerIndex) => Promise<void>): Promise<void> {
    const written = [...this.#segments];
    let pending: string[] = [];
    let current = written.pop();
    let bytes = current?.end.bytes ?? 0;
    for (const line of this.#recent) {
      if (bytes >= SEGMENT_BYTES && line.includes('"opening":')) {
        written.push(...(await this.#extend(current, pending)));
        [current, pending, bytes] = [undefined, [], 0];
      }
      pending.push(line);
      bytes += line.length;
    }
    written.push(...(await this.#extend(current, pending)));

    let expendableBytes = 0;
    const newestDropped = written.findLastIndex(
      ({ last, end }, at) =>
        at < written.length - 1 && last <= expendableUpTo && (expendableBytes += end.bytes) > keptBytes,
    );
    const segments = written.slice(newestDropped + 1);
    await save({ head: this.head, shipped: this.shipped, segments });
    this.#segments = segments;
    this.#recent = [];
    if (newestDropped >= 0) await this.#removeUnlisted();
  }

  async #extend(segment: Segment | undefined, lines: readonly string[]): Promise<Segment[]> {
    const [firstLine, lastLine] = [lines[0], lines.at(-1)];
    if (!firstLine || !lastLine) return segment ? [segment] : [];
    const first = segment?.first ?? seqOfLine(firstLine);
    const path = join(this.#dir, PREFIX + first);
    const payload = lines.join('\n');
    const { bytes, end } = segment ? encodeFrame(this.#key, segment.end, payload) : encodeFile(this.#key, payload);
    await using file = await (segment ? openPlainFile(path, constants.O_WRONLY) : createPlainFile(path));
    await writeAll(file, bytes, end.bytes - bytes.length);
    await file.datasync();
    if (!segment) await syncDirectory(this.#dir);
    return [{ first, last: seqOfLine(lastLine), end }];
  }

  async #readSegment({ first, end }: Segment): Promise<string[]> {
    const name = PREFIX + first;
    try {
      await using file = await openPlainFile(join(this.#dir, name), constants.O_RDONLY);
      // Anything beyond `end` is from a spill that did not finish.
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(end.bytes), 0, end.bytes, 0);
      const decoded = decodeFile(this.#key, buffer.subarray(0, bytesRead), name);
      if (decoded.end.tag !== end.tag) throw new Error('It does not end where the journal says.');
      return decoded.payloads.flatMap((payload) => payload.split('\n'));
    } catch (cause) {
      const droppedMeanwhile = !this.#segments.some((segment) => segment.first === first);
      if (droppedMeanwhile) return [];
      throw new RecordDamaged(`The record's ${name} is missing or damaged. Restore a backup.`, { cause });
    }
  }

  async #removeUnlisted(): Promise<void> {
    const listed = new Set(this.#segments.map(({ first }) => PREFIX + first));
    for (const name of await readdir(this.#dir)) {
      if (name.startsWith(PREFIX) && !listed.has(name)) await rm(join(this.#dir, name));
    }
  }
}
