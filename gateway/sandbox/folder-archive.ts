// Run by the folder program, in the folder. It has nothing else to do, so it waits for each call.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { ArchiveError, isHistory, readArchive, writeArchive, type ArchivedFile } from '../api/archive.ts';
import * as layout from '../api/folder-layout.ts';
import { hasCode } from '../volume/plain-file.ts';
import { readSound } from './damage.ts';
import { IMPORT_DIRECTORY, type FolderResults } from './folder-request.ts';

const CHUNK_BYTES = 2 ** 20;
const READ = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;

/** Workers go on running during an export, so a path may have gone, or become a link, since it was listed. */
function unlessReplaced<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP')) return undefined;
    throw error;
  }
}

function* filesBelow(directory: string): Generator<string> {
  for (const entry of unlessReplaced(() => fs.readdirSync(directory, { withFileTypes: true })) ?? []) {
    if (entry.isDirectory()) yield* filesBelow(`${directory}/${entry.name}`);
    else if (entry.isFile()) yield `${directory}/${entry.name}`;
  }
}

function* contentsOf(fd: number, size: number, path: string): Generator<Buffer> {
  for (let done = 0; done < size;) {
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - done));
    const length = fs.readSync(fd, chunk);
    if (length === 0) throw new Error(`${path} shrank while it was being read. Try again.`);
    done += length;
    yield chunk.subarray(0, length);
  }
}

const scratch = Buffer.allocUnsafe(CHUNK_BYTES);

/** An entry's name and size go before its contents, so each file is read twice, mostly from the kernel's cache. */
function firstDamageIn(fd: number, size: number): number | undefined {
  for (let position = 0; position < size; position += CHUNK_BYTES) {
    const { length, damage } = readSound(fd, scratch.subarray(0, size - position), position);
    if (damage) return position + length;
  }
  return undefined;
}

function remnantName(path: string): string {
  let name = `${path}.damaged`;
  for (let count = 2; fs.existsSync(name); count++) name = `${path}.${count}.damaged`;
  return name;
}

/** One damaged file must not keep all the others in, nor leave under its own name as if it were whole. */
function archived(fd: number, path: string, found: fs.Stats): ArchivedFile {
  const damageAt = firstDamageIn(fd, found.size);
  const [size, remnant] = [damageAt ?? found.size, damageAt !== undefined];
  const name = remnant ? remnantName(path) : path;
  return { path: name.split('/'), size, modified: found.mtime, remnant, contents: contentsOf(fd, size, path) };
}

function* historyIn(directories: string[]): Generator<ArchivedFile> {
  for (const directory of directories) {
    for (const path of filesBelow(directory)) {
      const fd = isHistory(path.split('/')) ? unlessReplaced(() => fs.openSync(path, READ)) : undefined;
      if (fd === undefined) continue;
      const found = fs.fstatSync(fd);
      if (found.isFile()) yield archived(fd, path, found);
      fs.closeSync(fd);
    }
  }
}

export async function exportArchive(output: Writable, agent: string | undefined): Promise<void> {
  if (agent !== undefined && (agent.includes('/') || !layout.isInside(agent))) {
    throw new ArchiveError(`${JSON.stringify(agent)} is not the name of an agent.`);
  }
  const directories =
    agent === undefined
      ? [layout.agentsDirectory, layout.sessionsDirectory, layout.filesDirectory]
      : [layout.agentDirectory(agent), layout.sessionDirectory(agent)];
  await pipeline(writeArchive(historyIn(directories)), output);
}

async function stage({ path, modified, contents }: ArchivedFile): Promise<void> {
  if (!isHistory(path)) {
    throw new ArchiveError(`${JSON.stringify(path.join('/'))} is not state, a run or a session. Nothing was imported.`);
  }
  const staged = [IMPORT_DIRECTORY, ...path].join('/');
  fs.mkdirSync(dirname(staged), { recursive: true });
  const fd = fs.openSync(staged, 'w', 0o600);
  for await (const chunk of contents) fs.writeFileSync(fd, chunk);
  if (modified) fs.futimesSync(fd, modified, modified);
  fs.closeSync(fd);
}

/** Moves staged files into place, and counts those that had to stay behind. */
function merge(directory: string): number {
  let kept = 0;
  for (const entry of fs.readdirSync(`${IMPORT_DIRECTORY}/${directory}`, { withFileTypes: true })) {
    const path = `${directory}/${entry.name}`;
    const staged = `${IMPORT_DIRECTORY}/${path}`;
    const existing = fs.lstatSync(path, { throwIfNoEntry: false });
    if (!existing) fs.renameSync(staged, path);
    else if (!entry.isDirectory()) kept++;
    else kept += existing.isDirectory() ? merge(path) : [...filesBelow(staged)].length;
  }
  return kept;
}

export async function importArchive(input: Readable): Promise<FolderResults['import']> {
  fs.rmSync(IMPORT_DIRECTORY, { recursive: true, force: true });
  fs.mkdirSync(IMPORT_DIRECTORY);
  let files = 0;
  for await (const file of readArchive(input)) {
    await stage(file);
    files++;
  }
  const kept = merge('.');
  fs.rmSync(IMPORT_DIRECTORY, { recursive: true });
  return { written: files - kept, kept };
}
