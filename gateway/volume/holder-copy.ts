// A holder's directory as a stream, for a move. It holds ciphertext only, and leaves out the holes of sparse files.
//
//   message = length of the JSON (4) | JSON | data, if the JSON announces some
import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { readdir, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { claimImage } from './devices.ts';
import { hasCode, openPlainFile, syncDirectory, writeAll } from './plain-file.ts';
import { StorageError } from './storage-error.ts';
import { lseek } from './system-calls.ts';

const VERSION = 1;
const CHUNK_BYTES = 2 ** 20;
const MAX_JSON_BYTES = 1024;
const MAX_FILES = 10_000;
const SEEK_DATA = 3;
const SEEK_HOLE = 4;

const size = z.int().nonnegative();
const messageSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('start'), version: z.int(), holder: z.string() }),
  z.object({ kind: z.literal('file'), name: z.string().regex(/^\w[\w.-]{0,63}$/), size }),
  z.object({ kind: z.literal('data'), offset: size, length: size.max(CHUNK_BYTES) }),
  z.object({ kind: z.literal('end'), sha256: z.string() }),
]);
type Message = z.infer<typeof messageSchema>;

function encode(message: Message): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json]);
}

async function* dataOf(file: FileHandle): AsyncGenerator<Buffer> {
  for (let offset = 0; ;) {
    offset = await lseek(file.fd, offset, SEEK_DATA).catch((error: unknown) => {
      if (hasCode(error, 'ENXIO')) return -1;
      throw error;
    });
    if (offset < 0) return;
    for (const end = await lseek(file.fd, offset, SEEK_HOLE); offset < end;) {
      const wanted = Math.min(CHUNK_BYTES, end - offset);
      const { buffer, bytesRead: length } = await file.read(Buffer.allocUnsafe(wanted), 0, wanted, offset);
      if (length === 0) throw new StorageError('CopyDamaged', 'A file shrank while it was being copied.');
      yield encode({ kind: 'data', offset, length });
      yield buffer.subarray(0, length);
      offset += length;
    }
  }
}

async function* contentsOf(dir: string, holder: string): AsyncGenerator<Buffer> {
  yield encode({ kind: 'start', version: VERSION, holder });
  for (const name of (await readdir(dir)).filter((name) => !name.endsWith('.new')).sort()) {
    await using file = await claimImage(join(dir, name));
    yield encode({ kind: 'file', name, size: (await file.stat()).size });
    yield* dataOf(file);
  }
}

export async function* writeCopy(dir: string, holder: string): AsyncGenerator<Buffer> {
  const digest = createHash('sha256');
  for await (const bytes of contentsOf(dir, holder)) {
    digest.update(bytes);
    yield bytes;
  }
  yield encode({ kind: 'end', sha256: digest.digest('hex') });
}

function damaged(problem: string): StorageError {
  return new StorageError('CopyDamaged', `The copy ${problem}. The source is unchanged; move again.`);
}

/** Takes exact numbers of bytes from a stream. */
function readerOf(chunks: AsyncIterator<Buffer>): (length: number) => Promise<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  return async (length) => {
    const parts = [rest];
    for (let have = rest.length; have < length;) {
      const next = await chunks.next();
      if (next.done) throw damaged('was cut short');
      parts.push(next.value);
      have += next.value.length;
    }
    const all = parts.length > 1 ? Buffer.concat(parts) : rest;
    rest = all.subarray(length);
    return all.subarray(0, length);
  };
}

function decode(json: Buffer): Message {
  try {
    return messageSchema.parse(JSON.parse(json.toString()));
  } catch {
    throw damaged('is malformed');
  }
}

/** Fills an empty directory. Resolves when all of it is durable and matches the sender's digest. */
export async function readCopy(
  copy: AsyncIterable<Buffer>,
  dir: string,
  holder: string,
  requireRoom: (bytes: number) => void,
): Promise<void> {
  const chunks = copy[Symbol.asyncIterator]();
  const take = readerOf(chunks);
  const digest = createHash('sha256');
  let file: FileHandle | undefined;
  try {
    for (let files = 0, started = false; ; started = true) {
      const length = await take(4);
      if (length.readUInt32BE() > MAX_JSON_BYTES) throw damaged('is malformed');
      const json = await take(length.readUInt32BE());
      const message = decode(json);
      if (started === (message.kind === 'start')) throw damaged('is malformed');
      if (message.kind === 'end' || message.kind === 'file') {
        await file?.sync();
        await file?.close();
      }
      if (message.kind === 'end') {
        if (message.sha256 !== digest.digest('hex')) throw damaged('does not match its digest');
        // Read to the end, so that the sender sees a finished stream.
        if (!(await chunks.next()).done) throw damaged('goes on after its end');
        return await syncDirectory(dir);
      }
      digest.update(length).update(json);

      if (message.kind === 'start') {
        if (message.version !== VERSION) throw damaged(`has version ${message.version}, which this pod cannot read`);
        if (message.holder !== holder) throw damaged("is another holder's");
      } else if (message.kind === 'file') {
        if (++files > MAX_FILES) throw damaged(`has more than ${MAX_FILES} files`);
        file = await openPlainFile(join(dir, message.name), constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL);
        await file.truncate(message.size);
      } else {
        if (!file) throw damaged('is malformed');
        requireRoom(message.length);
        const data = await take(message.length);
        const written = writeAll(file, data, message.offset);
        digest.update(data);
        await written;
      }
    }
  } finally {
    await file?.close();
    await chunks.return?.();
  }
}
