import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import * as z from 'zod';
import { AttestationError } from '../evidence/attestation-error.ts';
import { readFrame, writeFrame } from './frames.ts';
import { evidenceReplySchema } from './messages.ts';

test('a frame survives any chunking, and leaves the bytes after it alone', async () => {
  const property = fc.asyncProperty(
    fc.string({ unit: 'binary' }),
    fc.integer({ min: 1, max: 9 }),
    async (text, step) => {
      const written = new PassThrough();
      writeFrame(written, { text });
      const bytes = Buffer.concat([written.read(), Buffer.from('GET /')]);
      const stream = new PassThrough();
      const reading = readFrame(stream, z.unknown(), 1024);
      for (let offset = 0; offset < bytes.length; offset += step) {
        stream.write(bytes.subarray(offset, offset + step));
        await nextTurn();
      }
      expect(await reading).toEqual({ text });
      expect(Buffer.concat(await stream.end().toArray()).toString()).toBe('GET /');
    },
  );
  await fc.assert(property, { seed: 5 });
});

test('arbitrary bytes are refused with a reason, and never leave the reader waiting', async () => {
  const body = fc.oneof(fc.uint8Array(), fc.json()).map((value) => Buffer.from(value));
  const property = fc.asyncProperty(body, fc.option(fc.nat(2 ** 32 - 1)), fc.nat(300), async (bytes, length, cut) => {
    const header = Buffer.alloc(4);
    header.writeUInt32BE(length ?? bytes.length);
    const stream = new PassThrough().end(Buffer.concat([header, bytes]).subarray(0, cut));
    await expect(readFrame(stream, evidenceReplySchema, 1024)).rejects.toThrow(AttestationError);
  });
  await fc.assert(property, { seed: 6, numRuns: 500 });
});
