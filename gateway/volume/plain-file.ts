// The host can put anything at a path on the disk: a link, a pipe that blocks, a directory.
import { constants, readFile } from 'node:fs';
import { open, rename, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

export async function openPlainFile(path: string, flags: number): Promise<FileHandle> {
  const file = await open(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK, 0o600);
  if ((await file.stat()).isFile()) return file;
  await file.close();
  throw Object.assign(new Error(`${path} is not a plain file.`), { code: 'EFTYPE' });
}

export function createPlainFile(path: string): Promise<FileHandle> {
  return openPlainFile(path, constants.O_RDWR | constants.O_CREAT | constants.O_TRUNC);
}

/** A handle's own `readFile` takes a short read for the end, and so stops at a bad block without an error. */
export function readWhole(file: FileHandle): Promise<Buffer> {
  return promisify(readFile)(file.fd);
}

/** A nearly full disk takes part of a write without an error. */
export async function writeAll(file: FileHandle, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

export async function syncDirectory(path: string): Promise<void> {
  await using directory = await open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  await directory.sync();
}

export async function renameDurably(from: string, to: string): Promise<void> {
  await rename(from, to);
  await syncDirectory(dirname(to));
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}

/** Undefined where the path does not exist. Every other failure is passed on. */
export async function ifPresent<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}
