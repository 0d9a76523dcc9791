import { safePath, type ArchivedFile } from '../../gateway/api/archive.ts';
import { Refusal } from '../failure.ts';
import { warn } from '../output.ts';

export function textFile(path: string, text: string): ArchivedFile {
  const bytes = Buffer.from(text);
  return { path: safePath(path), size: bytes.length, contents: [bytes] };
}

export function warnOfSkipped(name: string): void {
  warn(`left out ${name}, which is not a plain file`);
}

/** Passes files on, and adds to `damaged` the path of each that is not whole. */
export async function* notingDamage(files: AsyncIterable<ArchivedFile>, damaged: string[]) {
  for await (const file of files) {
    if (file.remnant) damaged.push(file.path.join('/'));
    yield file;
  }
}

/** After the copy is written, so that a script does not take it for a whole one. */
export function reportDamage(damaged: string[]): void {
  for (const path of damaged) warn(`${path} is only the readable start of its file`);
  if (damaged.length === 0) return;
  throw new Refusal(
    `Files damaged on the pod's disk, by a crash or by the host: ${damaged.length}. All others were copied whole. Delete the damaged ones in chat.`,
  );
}
