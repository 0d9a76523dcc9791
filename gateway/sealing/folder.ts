import { setMaxListeners } from 'node:events';
import { lstat, mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { ifPresent, syncDirectory } from '../volume/plain-file.ts';
import { createImage, openImage, type FolderImage, type OpenImage } from './folder-image.ts';

export interface Lease {
  /** The holder's files. The kernel follows no link below it. */
  path: string;
  /** Aborted when the plaintext has gone, or the folder is being closed. Release the lease then. */
  lost: AbortSignal;
  /** Makes all that was written so far durable. */
  flush: () => Promise<void>;
  /** The last one resolves when the folder is locked. */
  release(): Promise<void>;
}

/** From one unlocking to the next locking. */
interface Opening {
  image: Promise<OpenImage>;
  leases: number;
  loss: AbortController;
  released: () => void;
  locked: Promise<void>;
}

/** An image that takes this much of its limit has room for little but its own tables. */
const FULL_SHARE = 0.95;

export async function allocatedBytes(path: string): Promise<number> {
  return ((await ifPresent(lstat(path)))?.blocks ?? 0) * 512;
}

/** A holder's sealed folder. It is open for as long as anyone holds a lease. */
export class Folder {
  onLockChange: (() => void) | undefined;
  readonly #image: FolderImage;
  readonly #onClosed: () => void;
  readonly #serial = pLimit(1);
  #opening: Opening | undefined;
  #opened: OpenImage | undefined;
  #wasFull: boolean | undefined;
  #locked = true;
  #closed = false;

  constructor(image: FolderImage, onClosed: () => void) {
    this.#image = { ...image, folderKey: Uint8Array.from(image.folderKey) };
    this.#onClosed = onClosed;
  }

  get locked(): boolean {
    return this.#locked;
  }

  get uid(): number {
    return this.#image.uid;
  }

  /** Only on the wallet's request. A folder that exists is kept, and must open with this key. */
  async create(): Promise<void> {
    const { path } = this.#image;
    const existed = await this.#inTurn(async () => {
      if (await ifPresent(lstat(path))) return true;
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await syncDirectory(dirname(dirname(path)));
      await createImage(this.#image);
      return false;
    });
    if (existed) await (await this.open()).release();
  }

  async open(): Promise<Lease> {
    if (!this.#opening || this.#opening.loss.signal.aborted) this.#opening = this.#startOpening();
    const opening = this.#opening;
    opening.leases++;
    let release: Promise<void> | undefined;
    const lease = { lost: opening.loss.signal, release: () => (release ??= this.#release(opening)) };
    try {
      const { files, flush } = await opening.image;
      lease.lost.throwIfAborted();
      return { ...lease, path: files, flush };
    } catch (error) {
      await lease.release();
      throw error;
    }
  }

  /** What it takes of the volume. Known while it is locked. */
  usedBytes(): Promise<number> {
    return allocatedBytes(this.#image.path);
  }

  /** A locked folder is as it was last seen, or is judged by its size if this gateway has yet to open it. */
  async isFull(): Promise<boolean> {
    if (this.#image.space.exhausted) return true;
    return this.#opened?.isFull() ?? this.#wasFull ?? (await this.usedBytes()) >= this.#image.limitBytes * FULL_SHARE;
  }

  /** Lets chat write its log in an open folder that is full, so that the holder can delete files there. */
  async makeRoom(): Promise<void> {
    // With no room to lend, chat still shows what is there.
    await this.#opened?.makeRoom().catch(() => undefined);
  }

  /** Ends every sandbox on the folder, locks it and forgets the key. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#opening?.loss.abort(new Error('The folder was closed.'));
    await this.#serial(() => this.#image.folderKey.fill(0));
    this.#onClosed();
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    if (this.#closed) throw new Error('The folder was closed.');
    return this.#serial(work);
  }

  #startOpening(): Opening {
    const image = Promise.withResolvers<OpenImage>();
    const released = Promise.withResolvers<void>();
    const loss = new AbortController();
    setMaxListeners(0, loss.signal);
    const locked = this.#inTurn(async () => {
      const onLost = () => loss.abort(new Error('The folder stopped answering.'));
      image.resolve(openImage(this.#image, onLost).then((opened) => (this.#opened = opened)));
      const opened = await image.promise.catch(() => undefined);
      if (!opened) return;
      this.#setLocked(false);
      await released.promise;
      this.#wasFull = await this.isFull().catch(() => undefined);
      this.#opened = undefined;
      await opened.lock();
      this.#setLocked(true);
    });
    return { image: image.promise, leases: 0, loss, released: released.resolve, locked };
  }

  async #release(opening: Opening): Promise<void> {
    if (--opening.leases > 0) return;
    if (this.#opening === opening) this.#opening = undefined;
    opening.released();
    await opening.locked;
  }

  #setLocked(locked: boolean): void {
    this.#locked = locked;
    this.onLockChange?.();
  }
}
