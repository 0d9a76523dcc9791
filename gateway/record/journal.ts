import { constants } from 'node:fs';
import { lstat, rename, rm, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, ifPresent, openPlainFile, readWhole, syncDirectory, writeAll } from '../volume/plain-file.ts';
import { RecordDamaged, RecordMissing } from './errors.ts';
import { decodeFile, encodeFile, encodeFrame, type FileEnd } from './frames.ts';

const NAME = 'journal';
const MAX_BYTES = 256 * 2 ** 20;
const DURABLE = constants.O_RDWR | constants.O_DSYNC;

/** One file: a snapshot, then what happened since. One call at a time. */
export class Journal {
  readonly #dir: string;
  readonly #key: Buffer;
  #file: FileHandle;
  #end: FileEnd;
  /** Whether the file may hold part of a frame beyond `#end`. */
  #torn = false;
  /** Until the directory is synced, a crash could bring back the file that this one replaced. */
  #nameIsDurable = false;

  private constructor(dir: string, key: Buffer, { file, end }: { file: FileHandle; end: FileEnd }) {
    this.#dir = dir;
    this.#key = key;
    this.#file = file;
    this.#end = end;
  }

  static async exists(dir: string): Promise<boolean> {
    return (await ifPresent(lstat(join(dir, NAME)))) !== undefined;
  }

  static async create(dir: string, key: Buffer, snapshot: string): Promise<Journal> {
    const journal = new Journal(dir, key, await install(dir, key, snapshot));
    await journal.#syncName();
    return journal;
  }

  static async open(dir: string, key: Buffer): Promise<{ journal: Journal; payloads: string[] }> {
    let file: FileHandle | undefined;
    try {
      file = await openPlainFile(join(dir, NAME), DURABLE);
      const { size } = await file.stat();
      if (size > MAX_BYTES) throw new RecordDamaged(`The record's journal is larger than ${MAX_BYTES} bytes.`);
      const { payloads, end } = decodeFile(key, await readWhole(file), NAME);
      const journal = new Journal(dir, key, { file, end });
      journal.#torn = size > end.bytes;
      await journal.#syncName();
      return { journal, payloads };
    } catch (cause) {
      await file?.close();
      if (hasCode(cause, 'ENOENT')) throw new RecordMissing('The record is not on this volume.', { cause });
      if (hasCode(cause, 'ELOOP', 'EISDIR', 'EFTYPE', 'EIO')) {
        throw new RecordDamaged("The record's journal cannot be read. Restore a backup.", { cause });
      }
      throw cause;
    }
  }

  get bytes(): number {
    return this.#end.bytes;
  }

  async append(payload: string): Promise<void> {
    await this.#syncName();
    if (this.#torn) {
      await this.#file.truncate(this.#end.bytes);
      await this.#file.datasync();
    }
    const frame = encodeFrame(this.#key, this.#end, payload);
    checkSize(frame.end);
    this.#torn = true;
    await writeAll(this.#file, frame.bytes, this.#end.bytes);
    this.#torn = false;
    this.#end = frame.end;
  }

  async restart(snapshot: string): Promise<void> {
    const old = this.#file;
    ({ file: this.#file, end: this.#end } = await install(this.#dir, this.#key, snapshot));
    this.#torn = this.#nameIsDurable = false;
    await old.close();
    await this.#syncName();
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #syncName(): Promise<void> {
    if (!this.#nameIsDurable) await syncDirectory(this.#dir);
    this.#nameIsDurable = true;
  }
}

/** Never write what `open` would refuse. */
function checkSize({ bytes }: FileEnd): void {
  if (bytes > MAX_BYTES) throw new RangeError(`The record's journal would pass ${MAX_BYTES} bytes.`);
}

async function install(dir: string, key: Buffer, snapshot: string): Promise<{ file: FileHandle; end: FileEnd }> {
  const draft = join(dir, `${NAME}.new`);
  await rm(draft, { force: true });
  const file = await openPlainFile(draft, DURABLE | constants.O_CREAT | constants.O_EXCL);
  try {
    const { bytes, end } = encodeFile(key, snapshot);
    checkSize(end);
    await writeAll(file, bytes, 0);
    await rename(draft, join(dir, NAME));
    return { file, end };
  } catch (error) {
    await file.close();
    await rm(draft, { force: true });
    throw error;
  }
}
