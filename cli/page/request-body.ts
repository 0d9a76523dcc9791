import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { HttpRefusal } from '../failure.ts';

/** A browser states the length of what it sends, and Node reads no further than that. */
export function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  if (Number(request.headers['content-length'] ?? Infinity) <= maxBytes) return buffer(request);
  throw new HttpRefusal(413, `A request must state its length, of at most ${maxBytes} bytes.`);
}
