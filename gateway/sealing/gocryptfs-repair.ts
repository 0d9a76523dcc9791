// gocryptfs makes a directory in several steps. One that stops between them leaves an empty directory that gives EIO
// for ever. A half-written file is not mended: it cannot be told from one that the host changed.
import { randomBytes } from 'node:crypto';
import { chown, lstat, lutimes, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ifPresent } from '../volume/plain-file.ts';
import type { SealedDirectory } from './sealing.ts';

const IV_NAME = 'gocryptfs.diriv';
const IV_BYTES = 16;

/** Its time is zero after an orderly locking, and otherwise that of the last unlocking. Setting it takes no room. */
const noteOf = ({ path }: SealedDirectory) => join(dirname(path), 'unlocked');

export async function wasInterrupted(directory: SealedDirectory): Promise<boolean> {
  return (await ifPresent(lstat(noteOf(directory))))?.mtimeMs !== 0;
}

/** Without the note, the next unlocking only has more to look at. */
export async function noteState(directory: SealedDirectory, state: 'unlocked' | 'locked'): Promise<void> {
  const time = state === 'locked' ? 0 : Date.now() / 1000;
  await writeFile(noteOf(directory), '', { flag: 'wx' }).catch(() => undefined);
  await lutimes(noteOf(directory), time, time).catch(() => undefined);
}

export async function writeDirectoryIv(path: string, uid: number): Promise<void> {
  await writeFile(join(path, IV_NAME), randomBytes(IV_BYTES), { mode: 0o400, flag: 'wx' });
  await chown(join(path, IV_NAME), uid, uid);
}

async function mendDirectory(path: string, names: string[], uid: number): Promise<void> {
  for (const name of names) if (name.startsWith(`${IV_NAME}.rmdir.`)) await rm(join(path, name));
  if (names.some((name) => name !== IV_NAME)) return;
  if ((await ifPresent(lstat(join(path, IV_NAME))))?.size === IV_BYTES) return;
  await rm(join(path, IV_NAME), { force: true });
  await writeDirectoryIv(path, uid);
}

/** On the ciphertext, before gocryptfs starts. What cannot be mended must not keep the rest of the folder shut. */
export async function mendDirectories(path: string, uid: number): Promise<void> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => undefined);
  if (!entries) return;
  const names = entries.map(({ name }) => name);
  await mendDirectory(path, names, uid).catch(() => undefined);
  for (const entry of entries) if (entry.isDirectory()) await mendDirectories(join(path, entry.name), uid);
}
