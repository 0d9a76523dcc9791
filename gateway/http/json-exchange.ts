import type { IncomingMessage, ServerResponse } from 'node:http';
import type * as z from 'zod';
import { parseInput } from '../../crds/parse-input.ts';
import { readBounded } from '../../egress/proxy/bounded-body.ts';
import { parseObject } from '../../egress/proxy/json.ts';
import { GatewayRefusal } from '../api/rpc.ts';

export async function readText(request: IncomingMessage, maxBytes: number): Promise<string> {
  const text = await readBounded(request, maxBytes);
  if (text === undefined) throw new GatewayRefusal('TooLarge', `The request is larger than ${maxBytes} bytes.`);
  return text.toString();
}

export async function readJson<Schema extends z.ZodType>(
  request: IncomingMessage,
  schema: Schema,
  maxBytes: number,
): Promise<z.output<Schema>> {
  const value = parseObject(await readText(request, maxBytes));
  if (!value) throw new GatewayRefusal('InvalidInput', 'The request is not a JSON object, or is nested too deeply.');
  return parseInput(schema, value);
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  const text = JSON.stringify(body);
  response
    .writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) })
    .end(text);
}

/** Aborts when the caller hangs up before the answer. */
export function callerGone(response: ServerResponse): AbortSignal {
  const gone = new AbortController();
  response.once('close', () => response.writableEnded || gone.abort());
  return gone.signal;
}
