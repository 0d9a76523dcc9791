// gocryptfs makes a directory, and appends to a file, in several steps. One that stops between them leaves a directory
// or a last block that gives EIO for ever. Mending them hides nothing from the holder that the host could not hide
// already, by deleting a file or cutting it at a block.
import { randomBytes } from 'node:crypto';
import { constants, type Dirent } from 'node:fs';
import { chown, lstat, lutimes, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasCode, ifPresent, openPlainFile } from '../volume/plain-file.ts';
import type { SealedDirectory } from './sealing.ts';

const IV_NAME = 'gocryptfs.diriv';
const IV_BYTES = 16;
const BLOCK_BYTES = 4096;
/** The most that one request writes, and so can tear. */
const MAX_TORN_BYTES = 128 * 1024 + BLOCK_BYTES;

/** Its time is zero after an orderly locking, and otherwise that of the last unlocking. Setting it takes no room. */
const noteOf = ({ path }: SealedDirectory) => join(dirname(path), 'unlocked');

/** Since when files may have been left half-written, if they may. */
export async function interruptedSince(directory: SealedDirectory): Promise<number | undefined> {
  const note = await ifPresent(lstat(noteOf(directory)));
  return note ? note.mtimeMs || undefined : 0;
}

/** Without the note, the next unlocking only has more to look at. */
export async function noteState(directory: SealedDirectory, state: 'unlocked' | 'locked'): Promise<void> {
  const time = state === 'locked' ? 0 : Date.now() / 1000 - 1;
  await writeFile(noteOf(directory), '', { flag: 'wx' }).catch(() => undefined);
  await lutimes(noteOf(directory), time, time).catch(() => undefined);
}

export async function writeDirectoryIv(path: string, uid: number): Promise<void> {
  await writeFile(join(path, IV_NAME), randomBytes(IV_BYTES), { mode: 0o400, flag: 'wx' });
  await chown(join(path, IV_NAME), uid, uid);
}

/** What cannot be mended stays as it is, and must not keep the rest of the folder shut. */
async function walk(path: string, mend: (path: string, entries: Dirent[]) => Promise<void>): Promise<void> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => undefined);
  if (!entries) return;
  await mend(path, entries).catch(() => undefined);
  for (const entry of entries) if (entry.isDirectory()) await walk(join(path, entry.name), mend);
}

/** On the ciphertext, before gocryptfs starts. */
export function mendDirectories({ path: root, uid }: SealedDirectory): Promise<void> {
  return walk(root, async (path, entries) => {
    for (const { name } of entries) if (name.startsWith(`${IV_NAME}.rmdir.`)) await rm(join(path, name));
    if (entries.some(({ name }) => name !== IV_NAME)) return;
    if ((await ifPresent(lstat(join(path, IV_NAME))))?.size === IV_BYTES) return;
    await rm(join(path, IV_NAME), { force: true });
    await writeDirectoryIv(path, uid);
  });
}

/** On the plaintext, before anyone else uses it. */
export function mendFiles({ mountPoint }: SealedDirectory, since: number): Promise<void> {
  return walk(join(mountPoint, 'files'), async (path, entries) => {
    for (const { name } of entries.filter((entry) => entry.isFile())) {
      await dropTornEnd(join(path, name), since).catch(() => undefined);
    }
  });
}

async function dropTornEnd(path: string, since: number): Promise<void> {
  const { size, ctimeMs } = await lstat(path);
  if (ctimeMs < since) return;
  await using file = await openPlainFile(path, constants.O_RDWR);
  for (let end = size; size - end <= MAX_TORN_BYTES; end = Math.floor((end - 1) / BLOCK_BYTES) * BLOCK_BYTES) {
    try {
      if (end > 0) await file.read(Buffer.alloc(1), 0, 1, end - 1);
      return end < size ? await file.truncate(end) : undefined;
    } catch (error) {
      if (!hasCode(error, 'EIO') || end === 0) throw error;
    }
  }
}
