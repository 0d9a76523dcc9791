// Folders are sparse, so their limits may add up to more than the volume. Each open folder is therefore also held to
// a share of what is free, by a ballast file inside it that takes up the rest of its room and no room on the volume.
import { constants, fstatSync, statfsSync, statSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, openPlainFile } from './plain-file.ts';
import { StorageError } from './storage-error.ts';
import { fallocate, ioctl, syncfs } from './system-calls.ts';

const MEBIBYTE = 2 ** 20;
const RESERVED_SHARE = 0.05;
const LEAST_RESERVE_BYTES = 32 * MEBIBYTE;
const LEAST_FOLDER_BYTES = 16 * MEBIBYTE;
const REBALANCE_MS = 500;
/** More than a folder's journal and tables take. */
const WORTH_TRIMMING_BYTES = 6 * MEBIBYTE;
const FITRIM = 0xc0185879;

interface OpenFolder {
  image: string;
  mountedAt: string;
  limitBytes: number;
  ballast: FileHandle;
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
    return Math.max(LEAST_FOLDER_BYTES, Math.floor(bytes / MEBIBYTE) * MEBIBYTE);
  }

  require(bytes: number): void {
    if (this.#spare() < bytes) throw new StorageError('VolumeFull', 'The volume is full. Enlarge it, or move holders.');
  }

  /** Holds a mounted folder to its share, until the function that it returns is called. */
  async govern(image: string, mountedAt: string, limitBytes: number): Promise<() => Promise<void>> {
    const ballast = await openPlainFile(join(mountedAt, 'ballast'), constants.O_RDWR | constants.O_CREAT);
    const folder = { image, mountedAt, limitBytes, ballast };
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
    return release;
  }

  #reserve(): number {
    return Math.max(LEAST_RESERVE_BYTES, this.usage().totalBytes * RESERVED_SHARE);
  }

  #spare(): number {
    return this.usage().freeBytes - this.#reserve();
  }

  #rebalance(): Promise<void> {
    // A folder whose ballast cannot be changed is damaged, and the kernel has made it read-only.
    return (this.#lastTurn = this.#lastTurn.then(() => this.#setBallasts()).catch(() => undefined));
  }

  async #setBallasts(): Promise<void> {
    const folders = [...this.#open].map(measure);
    const spare = folders.reduce((left, { unflushed }) => left - unflushed, this.#spare());
    // One share is left for the next folder to open.
    const share = spare / (folders.length + 1);
    await Promise.allSettled(
      folders.map(({ folder, ballast, used, free }) => {
        const room = Math.max(0, Math.min(share, folder.limitBytes - used));
        return resize(folder.ballast, ballast, Math.max(0, Math.ceil((free + ballast - room) / MEBIBYTE) * MEBIBYTE));
      }),
    );
  }
}

function measure(folder: OpenFolder) {
  const { blocks, bfree, bavail, bsize } = statfsSync(folder.mountedAt);
  const ballast = fstatSync(folder.ballast.fd).size;
  const used = (blocks - bfree) * bsize - ballast;
  const unflushed = Math.max(0, used - statSync(folder.image).blocks * 512);
  return { folder, ballast, used, free: bavail * bsize, unflushed };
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
