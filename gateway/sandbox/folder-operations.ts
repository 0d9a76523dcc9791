// Run by the folder program, in the folder. The kernel follows no link there.
import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { lstat, mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isInside, sessionsDirectory } from '../api/folder-layout.ts';
import { hasCode, ifPresent, openPlainFile, renameDurably } from '../volume/plain-file.ts';
import { damaged, readSound } from './damage.ts';
import {
  FolderProblem,
  MAX_LISTED_ENTRIES,
  MAX_TEXT_BYTES,
  type FolderEntry,
  type FolderResults,
} from './folder-request.ts';

const NEWLINE = 0x0a;

function checked(path: string): string {
  if (isInside(path)) return path;
  throw new FolderProblem('BadRequest', `${JSON.stringify(path)} is not a path inside the folder.`);
}

/** One byte more than the limit, if there is more. */
async function readPage(path: string, offset: number): Promise<{ page: Buffer; damage: boolean } | undefined> {
  await using file = await ifPresent(openPlainFile(checked(path), constants.O_RDONLY));
  if (!file) return undefined;
  const room = Buffer.allocUnsafe(MAX_TEXT_BYTES + 1);
  const { length, damage } = readSound(file.fd, room, offset);
  return { page: room.subarray(0, length), damage };
}

export async function readText(path: string): Promise<string | undefined> {
  const { page, damage } = (await readPage(path, 0)) ?? {};
  if (damage) throw damaged(path);
  if (!page || page.length <= MAX_TEXT_BYTES) return page?.toString();
  throw new FolderProblem('BadRequest', `${path} is larger than ${MAX_TEXT_BYTES} bytes. Export the folder instead.`);
}

/** A line that is longer than a page comes in pieces, each of whole characters. Lines before any damage come first. */
export async function tailLines(path: string, offset: number): Promise<FolderResults['tail']> {
  const { page = Buffer.alloc(0), damage = false } = (await readPage(path, offset)) ?? {};
  const more = damage || page.length > MAX_TEXT_BYTES;
  let length = page.lastIndexOf(NEWLINE) + 1;
  if (length === 0 && damage) throw damaged(path);
  if (length === 0 && more) length = page.findLastIndex((byte) => byte >> 6 !== 0b10);
  if (length <= 0 && more) length = MAX_TEXT_BYTES;
  return { text: page.toString('utf8', 0, length), offset: offset + length, more };
}

export async function listDirectory(path: string): Promise<FolderEntry[]> {
  const names = (await ifPresent(readdir(path === '' ? '.' : checked(path)))) ?? [];
  if (names.length > MAX_LISTED_ENTRIES) {
    throw new FolderProblem('BadRequest', `${path} has more than ${MAX_LISTED_ENTRIES} entries.`);
  }
  const entries: FolderEntry[] = [];
  for (const name of names.sort()) {
    const found = await ifPresent(lstat(`./${path}/${name}`));
    if (!found) continue;
    const kind = found.isFile() ? 'file' : found.isDirectory() ? 'directory' : 'other';
    entries.push({ name, kind, bytes: found.size, modifiedAt: Math.floor(found.mtimeMs) });
  }
  return entries;
}

export async function writeTexts(files: Record<string, string>): Promise<void> {
  Object.keys(files).forEach(checked);
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(path), { recursive: true });
    const draft = `${dirname(path)}/.${randomUUID()}`;
    try {
      await writeFile(draft, text, { flush: true });
      await renameDurably(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
  }
}

export async function removePaths(paths: string[]): Promise<void> {
  for (const path of paths.map(checked)) await rm(path, { recursive: true, force: true });
}

async function directoriesIn(path: string): Promise<string[]> {
  const entries = await readdir(path, { withFileTypes: true }).catch((error: unknown) => {
    // A worker decides what is here, and must not be able to stop the rest from expiring.
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES')) return [];
    throw error;
  });
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => `${path}/${name}`);
}

async function lastWritten(session: string): Promise<number> {
  const paths = (await readdir(session)).map((name) => `${session}/${name}`);
  let newest = 0;
  for (const path of paths.length > 0 ? paths : [session]) newest = Math.max(newest, (await lstat(path)).mtimeMs);
  return newest;
}

export async function expireSessions(before: number): Promise<number> {
  let removed = 0;
  for (const group of await directoriesIn(sessionsDirectory)) {
    for (const session of await directoriesIn(group)) {
      if ((await lastWritten(session).catch(() => Infinity)) >= before) continue;
      await rm(session, { recursive: true, force: true });
      removed++;
    }
  }
  return removed;
}
