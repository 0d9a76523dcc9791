import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { MAX_LINE_BYTES } from '../../gateway/api/ledger-line.ts';
import type { LedgerReader } from '../../gateway/api/ledger-reader.ts';
import { messageOf, Refusal } from '../failure.ts';
import type { EntrySink } from './pod-ledger.ts';

const CHUNK_BYTES = 2 ** 20;

function openText(file: string): Readable {
  const bytes = file === '-' ? process.stdin : createReadStream(file, { highWaterMark: CHUNK_BYTES });
  const plain = file.endsWith('.gz') ? pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : bytes;
  return plain.setEncoding('utf8');
}

async function* linesOf(file: string): AsyncGenerator<string[]> {
  let rest = '';
  try {
    for await (const chunk of openText(file) as AsyncIterable<string>) {
      const lines = (rest + chunk).split('\n');
      // What is kept of an overlong line is still too long to be taken for an entry.
      rest = (lines.pop() ?? '').slice(0, MAX_LINE_BYTES + 1);
      yield lines;
    }
  } catch (error) {
    throw new Refusal(`Cannot read ${file}: ${messageOf(error)}`);
  }
  yield [rest];
}

/** `-` is standard input. */
export async function readShippedLedger(files: string[], reader: LedgerReader, sink: EntrySink): Promise<void> {
  for (const file of files) {
    for await (const lines of linesOf(file)) await sink(await reader.read(lines, file));
  }
}
