import { isUtf8 } from 'node:buffer';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { InputError, tooLarge } from '../../crds/input-error.ts';
import { MAX_YAML_BYTES } from '../../crds/yaml-text.ts';
import { codeOf } from '../failure.ts';

const PROBLEMS = new Map<unknown, [problem: string, fix: string]>([
  ['ENOENT', ['does not exist', 'Check the path.']],
  ['ENOTDIR', ['is not a folder', 'Name the folder that holds agent.md.']],
  ['EISDIR', ['is a folder', 'Name a file.']],
  ['EACCES', ['cannot be read', 'Check its permissions.']],
]);

/** Says what a failed read means to the person who named the file. */
export function explainFileError(error: unknown, file: string): unknown {
  const [problem, fix] = PROBLEMS.get(codeOf(error)) ?? [];
  return problem ? new InputError(problem, { file, fix }) : error;
}

/** `-` is standard input. */
export async function readBytes(file: string, maxBytes: number): Promise<Buffer> {
  const stats = file === '-' ? undefined : statSync(file);
  if (stats?.isFile()) {
    if (stats.size > maxBytes) throw tooLarge(file, maxBytes);
    // An agent may have thousands of small files, and a stream for each costs ten times as much.
    return readFileSync(file);
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxBytes) throw tooLarge(file, maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Keeps a byte-order mark, and never replaces a character. */
export function decodeText(bytes: Buffer, file: string): string {
  const text = bytes.toString();
  if (isUtf8(bytes)) return text;
  const line = text.slice(0, text.indexOf('\ufffd')).split('\n').length;
  throw new InputError('is not UTF-8 text', { file, line, fix: 'Save it as UTF-8, or remove it if it is not text.' });
}

/** The exact text of a file or pipe. */
export async function readTextFile(file: string, maxBytes = MAX_YAML_BYTES): Promise<string> {
  const bytes = await readBytes(file, maxBytes).catch((error: unknown) => {
    throw explainFileError(error, file);
  });
  return decodeText(bytes, file);
}
