import { safePath, type ArchivedFile } from '../../gateway/api/archive.ts';
import { warn } from '../output.ts';

export function textFile(path: string, text: string): ArchivedFile {
  const bytes = Buffer.from(text);
  return { path: safePath(path), size: bytes.length, contents: [bytes] };
}

export function warnOfSkipped(name: string): void {
  warn(`left out ${name}, which is not a plain file`);
}
