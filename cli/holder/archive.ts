import { safePath, type ArchivedFile } from '../../gateway/api/archive.ts';
import { note } from '../output.ts';
import { visibleLine } from '../visible-text.ts';

export function textFile(path: string, text: string): ArchivedFile {
  const bytes = Buffer.from(text);
  return { path: safePath(path), size: bytes.length, contents: [bytes] };
}

export function warnOfSkipped(name: string): void {
  note(`warning: left out ${visibleLine(name)}, which is not a plain file`);
}
