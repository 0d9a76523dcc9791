import { lstat, mkdir, mkdtemp, readdir, rename, rm, utimes, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { ArchivedFile } from '../../gateway/api/archive.ts';
import { codeOf, Refusal } from '../failure.ts';

/** Gathers everything beside `target` first, so that a failed download leaves nothing. Returns the count of files. */
export async function unpack(files: AsyncIterable<ArchivedFile>, target: string, { replace = false }): Promise<number> {
  const existing = await readdir(target).catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw codeOf(error) === 'ENOTDIR' ? new Refusal(`${target} is a file. Name a folder.`) : error;
  });
  if (existing?.length && !replace) {
    throw new Refusal(
      `${target} is not empty. Name another folder, or pass --force to replace files of the same name.`,
    );
  }
  const parent = existing ? target : dirname(resolve(target));
  await mkdir(parent, { recursive: true });
  const staging = await mkdtemp(join(parent, '.holdfast-'));
  try {
    const count = await writeAll(files, staging);
    if (existing) for (const [from, to] of await planMoves(staging, target)) await rename(from, to);
    else await rename(staging, target);
    return count;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

async function writeAll(files: AsyncIterable<ArchivedFile>, root: string): Promise<number> {
  let count = 0;
  let made = root;
  for await (const { path, contents, modified } of files) {
    const file = join(root, ...path);
    if (dirname(file) !== made) await mkdir((made = dirname(file)), { recursive: true });
    // Exclusive: where names ignore case, one file could otherwise replace another.
    await writeFile(file, contents, { flag: 'wx' });
    if (modified) await utimes(file, modified, modified);
    count++;
  }
  return count;
}

/** Planned in full before anything moves. It never passes through a link. */
async function planMoves(from: string, to: string): Promise<[string, string][]> {
  const moves: [string, string][][] = [];
  for (const entry of await readdir(from, { withFileTypes: true })) {
    const [source, destination] = [join(from, entry.name), join(to, entry.name)];
    const there = await lstat(destination).catch((error: unknown) => {
      if (codeOf(error) !== 'ENOENT') throw error;
    });
    if (!there || (there.isFile() && entry.isFile())) moves.push([[source, destination]]);
    else if (there.isDirectory() && entry.isDirectory()) moves.push(await planMoves(source, destination));
    else throw new Refusal(`${destination} is a link, or otherwise in the way. Move it aside. Nothing was changed.`);
  }
  return moves.flat();
}
