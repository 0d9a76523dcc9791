import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { holderHeader } from '../../egress/front/protocol.ts';
import { parseObject, type JsonObject } from '../../egress/proxy/json.ts';

const maxLogLength = 64 * 1024 * 1024;

export const faultSchema = z.strictObject({
  /** `cut` starts a stream and breaks it off. `needs_holder` is HTTP 403, `needs_holder_error` an MCP tool error. */
  kind: z.enum(['hang', 'garbage', 'cut', '402', '429', '503', 'needs_holder', 'needs_holder_error']),
  /** How many requests it strikes. Without it, all until the faults are cleared. */
  count: z.int().min(1).optional(),
  holder: z.string().optional(),
  /** Only requests whose body holds this text. */
  match: z.string().optional(),
});
export type Fault = z.infer<typeof faultSchema>;

export interface LoggedRequest {
  seq: number;
  at: number;
  holder?: string;
  headers: IncomingHttpHeaders;
  body: string;
  fault?: Fault['kind'];
  /** Once it has been served. */
  status?: number;
}

export interface Handler {
  serve(request: IncomingMessage, response: ServerResponse, body: JsonObject | undefined): Promise<void> | void;
  /** Drops what a real restart would lose. */
  reset?(): void;
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}

/** What the demo's services share: a loopback port, a log of POST requests, and faults on demand. */
export class Service {
  /** The latest 64 MiB. */
  readonly requests: LoggedRequest[] = [];
  readonly #handler: Handler;
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch(() => response.destroy());
  });
  #faults: Fault[] = [];
  #logLength = 0;
  #port = 0;

  constructor(handler: Handler) {
    this.#handler = handler;
  }

  get origin(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  async listen(port = this.#port): Promise<this> {
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    this.#port = (this.#server.address() as AddressInfo).port;
    return this;
  }

  /** `listen` brings it back on the same port. */
  async close(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    this.#handler.reset?.();
    await closed;
  }

  async restart(downMs = 0): Promise<void> {
    await this.close();
    await sleep(downMs);
    await this.listen();
  }

  /** It strikes requests that arrive from now on. To end a long poll that is already held, restart. */
  inject(fault: Fault): void {
    this.#faults.push({ ...fault });
  }

  /** All of them, or those of one holder. */
  clearFaults(holder?: string): void {
    this.#faults = holder ? this.#faults.filter((fault) => fault.holder !== holder) : [];
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    const logged = request.method === 'POST' ? this.#record(request.headers, body) : undefined;
    if (logged?.fault) return strike(logged.fault, response, parseObject(body));
    await this.#handler.serve(request, response, parseObject(body));
    if (logged) logged.status = response.statusCode;
  }

  #record(headers: IncomingHttpHeaders, body: string): LoggedRequest {
    const holder = headers[holderHeader] as string | undefined;
    const fault = this.#faults.find(
      ({ kind, count, match = '', holder: only = holder }) =>
        count !== 0 &&
        only === holder &&
        body.includes(match) &&
        (kind !== 'needs_holder_error' || body.includes('tools/call')),
    );
    if (fault?.count) fault.count--;

    const seq = (this.requests.at(-1)?.seq ?? 0) + 1;
    const logged = { seq, at: Date.now(), holder, headers, body, fault: fault?.kind };
    this.requests.push(logged);
    this.#logLength += body.length + 1024;
    if (this.#logLength > maxLogLength) {
      for (const old of this.requests.splice(0, this.requests.length >> 2)) this.#logLength -= old.body.length + 1024;
    }
    return logged;
  }
}

function strike(kind: Fault['kind'], response: ServerResponse, body: JsonObject | undefined): void {
  const needsHolder = { needs_holder: true, message: 'Sign in to your mailbox again.' };
  switch (kind) {
    case 'hang':
      return;
    case 'garbage':
      return void response.writeHead(200, { 'content-type': 'text/event-stream' }).end('data: {"garb\0age\n\n<html>');
    case 'cut':
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      return void response.write('data: {"choices":[{"delta":{"content":"Half"}}]}\n\n', () => response.destroy());
    case 'needs_holder':
      return sendJson(response, 403, needsHolder);
    case 'needs_holder_error': {
      const result = { isError: true, content: [{ type: 'text', text: JSON.stringify(needsHolder) }] };
      return sendJson(response, 200, { jsonrpc: '2.0', id: body?.id, result });
    }
    default:
      return sendJson(response, Number(kind), { error: { message: `An injected ${kind}.` } });
  }
}
