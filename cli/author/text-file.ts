import { createReadStream } from 'node:fs';
import { InputError } from '../../crds/input-error.ts';
import { codeOf } from '../failure.ts';

const MAX_BYTES = 32 * 1024 * 1024;

const PROBLEMS = new Map<unknown, [problem: string, fix: string]>([
  ['ENOENT', ['does not exist', 'Check the path.']],
  ['ENOTDIR', ['is not a folder', 'Name the folder that holds agent.md.']],
  ['EISDIR', ['is a folder', 'Name a file.']],
  ['EACCES', ['cannot be read', 'Check its permissions.']],
  ['ERR_ENCODING_INVALID_ENCODED_DATA', ['is not UTF-8 text', 'Save it as UTF-8, or remove it if it is not text.']],
]);

/** Says what a failed read means to the person who named the file. */
export function explainFileError(error: unknown, file: string): unknown {
  const [problem, fix] = PROBLEMS.get(codeOf(error)) ?? [];
  return problem ? new InputError(problem, { file, fix }) : error;
}

/** The exact text of a file or pipe, byte-order mark included. `-` is standard input. */
export async function readTextFile(file: string, maxBytes = MAX_BYTES): Promise<string> {
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > maxBytes) throw new InputError(`is larger than ${maxBytes / 1024} KiB`, { file, fix: 'Shorten it.' });
      chunks.push(chunk);
    }
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    throw explainFileError(error, file);
  }
}
