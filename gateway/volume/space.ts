// Folders are sparse, so their limits may add up to more than the volume. Each open folder is therefore also held to
// a share of what is free, by a ballast file inside it that takes up the rest of its room and no room on the volume.
// The ballast always holds some headroom. A full folder borrows from it, since chat must write its log to delete a file.
import { closeSync, constants, openSync, fstatSync, statfsSync, statSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, openPlainFile } from './plain-file.ts';
import { freeSpareInodes, holdSpareInodes } from './spare-inodes.ts';
import { StorageError } from './storage-error.ts';
import { fallocate, ioctl, syncfs } from './system-calls.ts';

const MEBIBYTE = 2 ** 20;
const RESERVED_SHARE = 0.05;
const LEAST_RESERVE_BYTES = 32 * MEBIBYTE;
const LEAST_FOLDER_BYTES = 16 * MEBIBYTE;
const HEADROOM_BYTES = 4 * MEBIBYTE;
/** The ballast changes in such steps, and a folder with less room than one is full. */
const STEP_BYTES = MEBIBYTE / 4;
const LOAN_BYTES = 3 * STEP_BYTES;
/** What a new session takes, with some to spare. */
const LEAST_INODES = 8;
/** With less, a folder's journal may fail as soon as it is mounted. */
const LEAST_FREE_BYTES = 4 * MEBIBYTE;
const REBALANCE_MS = 500;
/** More than a folder's journal and tables take. */
const WORTH_TRIMMING_BYTES = 6 * MEBIBYTE;
const FITRIM = 0xc0185879;

interface OpenFolder {
  image: string;
  mountedAt: string;
  limitBytes: number;
  ballast: FileHandle;
  /** Whatever its share, it may use this much. */
  lentUpTo: number;
  onFailed: () => void;
}

export interface Share {
  /** At its limit, or at its share of the volume. What it has borrowed does not count as room. */
  isFull: () => boolean;
  /** Lends a folder that has no room at all enough for some turns of chat. */
  makeRoom: () => Promise<void>;
  release: () => Promise<void>;
}

export function volumeFull(): StorageError {
  return new StorageError('VolumeFull', 'The volume is full. Enlarge it, or move holders.');
}

/** Shares out the volume, and keeps a reserve that only records can use. */
export class Space {
  readonly #disk: string;
  readonly #open = new Set<OpenFolder>();
  #timer: NodeJS.Timeout | undefined;
  #lastTurn = Promise.resolve();

  constructor(disk: string) {
    this.#disk = disk;
  }

  usage(): { totalBytes: number; freeBytes: number } {
    const { blocks, bavail, bsize } = statfsSync(this.#disk);
    return { totalBytes: blocks * bsize, freeBytes: bavail * bsize };
  }

  /** Whatever the limit says, one folder gets no more than half of the volume. */
  folderBytes(limitBytes: number): number {
    const bytes = Math.min(limitBytes, (this.usage().totalBytes - this.#reserve()) / 2);
    return Math.max(LEAST_FOLDER_BYTES, Math.floor(bytes / MEBIBYTE) * MEBIBYTE) + HEADROOM_BYTES;
  }

  require(bytes: number): void {
    if (this.#spare() < bytes) throw volumeFull();
  }

  /** Even the reserve is gone. */
  get exhausted(): boolean {
    return this.usage().freeBytes < LEAST_FREE_BYTES;
  }

  /** Holds a mounted folder to its share, until that is released. `onFailed` hears if it stops taking writes. */
  async govern(image: string, mountedAt: string, limitBytes: number, onFailed: () => void): Promise<Share> {
    const ballast = await openPlainFile(join(mountedAt, 'ballast'), constants.O_RDWR | constants.O_CREAT);
    const folder = { image, mountedAt, limitBytes, ballast, lentUpTo: 0, onFailed };
    holdSpareInodes(mountedAt);
    this.#open.add(folder);
    this.#timer ??= setInterval(() => void this.#rebalance(), REBALANCE_MS).unref();
    const release = async () => {
      this.#open.delete(folder);
      if (this.#open.size === 0) this.#timer = void clearInterval(this.#timer);
      await this.#lastTurn;
      // Failing to give room back is no reason to stay unlocked.
      await trim(folder).catch(() => undefined);
      await ballast.close();
    };
    await this.#rebalance();
    return { isFull: () => this.#isFull(folder), makeRoom: () => this.#makeRoom(folder), release };
  }

  #isFull(folder: OpenFolder): boolean {
    const measured = measure(folder);
    return roomOf(measured, this.#share()) < STEP_BYTES || measured.freeInodes < 2 * LEAST_INODES;
  }

  async #makeRoom(folder: OpenFolder): Promise<void> {
    const { used, free, freeInodes } = measure(folder);
    if (freeInodes < LEAST_INODES) freeSpareInodes(folder.mountedAt, LEAST_INODES);
    // Half of the reserve stays for records, however many folders borrow.
    if (free >= STEP_BYTES || this.#spare() < -this.#reserve() / 2) return;
    folder.lentUpTo = used + LOAN_BYTES;
    await this.#rebalance();
  }

  #reserve(): number {
    return Math.max(LEAST_RESERVE_BYTES, this.usage().totalBytes * RESERVED_SHARE);
  }

  #spare(): number {
    return this.usage().freeBytes - this.#reserve();
  }

  #rebalance(): Promise<void> {
    for (const folder of this.#open) if (hasFailed(folder)) folder.onFailed();
    // A folder whose ballast cannot be changed has failed.
    return (this.#lastTurn = this.#lastTurn.then(() => this.#setBallasts()).catch(() => undefined));
  }

  #share(folders = [...this.#open].map(measure)): number {
    const spare = folders.reduce((left, { unflushed }) => left - unflushed, this.#spare());
    // One share is left for the next folder to open.
    return spare / (folders.length + 1);
  }

  async #setBallasts(): Promise<void> {
    const folders = [...this.#open].map(measure);
    const share = this.#share(folders);
    await Promise.allSettled(
      folders.map((measured) => {
        const { folder, ballast, used, free } = measured;
        const room = Math.max(0, roomOf(measured, share), folder.lentUpTo - used);
        const wanted = Math.ceil((free + ballast - room) / STEP_BYTES) * STEP_BYTES;
        return resize(folder.ballast, ballast, Math.max(0, wanted));
      }),
    );
  }
}

/** After a write that the volume refused, the kernel keeps a folder read-only until it is mounted again. */
function hasFailed({ mountedAt }: OpenFolder): boolean {
  try {
    closeSync(openSync(join(mountedAt, 'ballast'), constants.O_WRONLY));
    return false;
  } catch (error) {
    return hasCode(error, 'EROFS', 'EIO');
  }
}

function roomOf({ folder, ballast, used, free }: ReturnType<typeof measure>, share: number): number {
  return Math.min(share, folder.limitBytes - used, free + ballast - HEADROOM_BYTES);
}

function measure(folder: OpenFolder) {
  const { blocks, bfree, bavail, bsize, ffree } = statfsSync(folder.mountedAt);
  const ballast = fstatSync(folder.ballast.fd).size;
  const used = (blocks - bfree) * bsize - ballast;
  const unflushed = Math.max(0, used - statSync(folder.image).blocks * 512);
  return { folder, ballast, used, free: bavail * bsize, freeInodes: ffree, unflushed };
}

/** ext4 gives back the room of deleted files in the background, and drops that work at an unmount or a crash. */
async function trim(folder: OpenFolder): Promise<void> {
  // Deleted blocks count as used until the journal has them.
  await syncfs(folder.ballast.fd);
  if (statSync(folder.image).blocks * 512 - measure(folder).used < WORTH_TRIMMING_BYTES) return;
  const everything = Buffer.alloc(24).fill(0xff, 8, 16);
  await ioctl(folder.ballast.fd, FITRIM, everything);
}

async function resize(ballast: FileHandle, from: number, to: number): Promise<void> {
  if (to < from) await ballast.truncate(to);
  if (to <= from) return;
  // Running out of room here leaves the folder none, which errs on the safe side.
  await fallocate(ballast.fd, 0, from, to - from).catch((error: unknown) => {
    if (!hasCode(error, 'ENOSPC')) throw error;
  });
}
