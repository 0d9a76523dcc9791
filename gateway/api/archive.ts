// Archives of a folder, as both the pod and the wallet read and write them: tar, with plain files and nothing else.
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { extract, pack } from 'tar-stream';
import { agentsDirectory, filesDirectory, isInside, sessionsDirectory, writableEntries } from './folder-layout.ts';

const MAX_ARCHIVE_ENTRIES = 1_000_000;
const MAX_PATH_BYTES = 4096;
/** A pax comment, which any other tar passes over. */
const REMNANT = 'the readable start of a damaged file';

export class ArchiveError extends Error {
  override readonly name = 'ArchiveError';
}

/** A plain file with a path that cannot leave its folder. */
export interface ArchivedFile {
  path: string[];
  size: number;
  modified?: Date;
  /** It is what could be read of a damaged file, under another name. */
  remnant?: boolean;
  contents: AsyncIterable<Buffer> | Iterable<Buffer>;
}

export function safePath(name: string): string[] {
  const path = name.replace(/^\.\//, '');
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES && isInside(path)) return path.split('/');
  throw new ArchiveError(`The path ${JSON.stringify(name.slice(0, 200))} could leave its folder. Nothing was copied.`);
}

/** What runs and chat write, as opposed to definitions and skills, which only a signature may change. */
export function isHistory([top, second, entry, file]: string[]): boolean {
  if (top === sessionsDirectory || top === filesDirectory) return second !== undefined;
  return top === agentsDirectory && file !== undefined && writableEntries.some((name) => name === entry);
}

/** Links and devices are passed over, and named to `onSkipped`. */
export async function* readArchive(source: Readable, onSkipped?: (name: string) => void): AsyncGenerator<ArchivedFile> {
  const entries = extract();
  source.on('error', (error) => entries.destroy(error)).pipe(entries);
  let count = 0;
  try {
    for await (const entry of entries) {
      const { name, type, size = 0, mtime: modified, pax } = entry.header;
      if (++count > MAX_ARCHIVE_ENTRIES) {
        throw new ArchiveError(`The archive has more than ${MAX_ARCHIVE_ENTRIES} entries.`);
      }
      const remnant = (pax as { comment?: string } | null)?.comment === REMNANT;
      if (type === 'file')
        yield { path: safePath(name), size, modified, remnant, contents: entry as AsyncIterable<Buffer> };
      else if (type !== 'directory') onSkipped?.(name);
      entry.resume();
    }
  } catch (error) {
    if (error instanceof ArchiveError) throw error;
    throw new ArchiveError(`The archive is damaged or cut short: ${(error as Error).message}`);
  } finally {
    source.destroy();
  }
}

export function writeArchive(files: AsyncIterable<ArchivedFile> | Iterable<ArchivedFile>): Readable {
  const archive = pack();
  const fill = async () => {
    for await (const { path, size, modified, remnant, contents } of files) {
      const pax = remnant ? { comment: REMNANT } : undefined;
      await pipeline(contents, archive.entry({ name: path.join('/'), size, mtime: modified, mode: 0o600, pax }));
    }
    archive.finalize();
  };
  fill().catch((error: Error) => archive.destroy(error));
  return Readable.from(archive, { objectMode: false });
}
