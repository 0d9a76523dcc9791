import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach } from '@jest/globals';
import { runtimeAttester, startFront } from '../../e2e/services/peers.fixture.ts';
import { sendJson, Service, type Handler } from '../../e2e/services/service.ts';
import { generateSigningKey } from '../keys/signing-key.ts';
import { Peers, type PeersOptions } from './peers.ts';
import type { Scope } from './scope.ts';
import { redactor } from './secrets.ts';
import { Tools } from './tools.ts';
import { proxyModel } from './worker-requests.ts';

export const alice = generateSigningKey().publicKey;
export const bob = generateSigningKey().publicKey;
export const publisher = generateSigningKey();
export const githubToken = `ghp_${'a1B2'.repeat(9)}`;
export const patiently = { signal: new AbortController().signal, timeoutMs: 30_000 };

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function closedAfterTest<T extends { close(): unknown }>(resource: T): T {
  cleanups.push(() => resource.close());
  return resource;
}

export async function until(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${condition}`);
    await sleep(10);
  }
}

export function recordingScope(overrides: Partial<Scope> = {}) {
  const seen = { metered: [] as number[], paymentRequired: 0, needsHolder: [] as string[][] };
  const scope: Scope = {
    holder: alice,
    servers: ['mail'],
    hidden: () => false,
    decide: async () => ({ allow: true }),
    mayCallModel: () => true,
    meter: (tokens) => seen.metered.push(tokens),
    onPaymentRequired: () => seen.paymentRequired++,
    onNeedsHolder: (...ask) => seen.needsHolder.push(ask),
    redact: redactor([]),
    signal: new AbortController().signal,
    ...overrides,
  };
  return { scope, seen };
}

interface Pairing {
  front?: object;
  pin?: object;
  peers?: PeersOptions;
  /** The runtime carries no publisher's signature. */
  unsigned?: boolean;
}

/** A runtime's peers, of which one is this upstream behind a real front. The other is never dialled. */
export async function behindFront(role: 'model' | 'tool', origin: string, pairing: Pairing = {}) {
  const upstreamUrl = `${origin}/${role === 'model' ? 'v1' : 'mcp'}`;
  const name = role === 'model' ? role : 'mail';
  const front = closedAfterTest(await startFront({ role, name, upstreamUrl, publisher, ...pairing.front }));
  const peer = pairing.pin ?? { publisher: publisher.publicKey };
  const pins = {
    model: { url: front.url, name: 'qwen', maxOutputTokens: 1000, peer },
    tools: [{ name: 'mail', url: front.url, peer }],
  };
  const { runtime, attester } = await runtimeAttester(pins, pairing.unsigned ? undefined : publisher);
  const peers = closedAfterTest(new Peers(runtime, attester, pairing.peers));
  const connections: unknown[] = [];
  front.server.on('secureConnection', (socket) => connections.push(socket));
  return { front, peers, tools: new Tools(peers), connections };
}

export async function upstream(serve: Handler['serve']): Promise<Service> {
  return closedAfterTest(await new Service({ serve }).listen());
}

/** Stands for the worker's socket. */
export async function modelClient(peers: Peers, scope: Scope) {
  const server = createServer((request, response) => void proxyModel(peers, scope, request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1/chat/completions`;
  return (fields: object | string = {}, init: RequestInit = {}) => {
    const request = { messages: [{ role: 'user', content: 'Hello' }], stream: true, ...(fields as object) };
    return fetch(url, { method: 'POST', body: typeof fields === 'string' ? fields : JSON.stringify(request), ...init });
  };
}

export function sendEvents(response: ServerResponse, ...events: unknown[]): ServerResponse {
  if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) response.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  return response;
}

type Method = (message: any, response: ServerResponse, request: IncomingMessage) => unknown;

/** A bare MCP server without sessions. A method returns its result, or nothing if it answers for itself. */
export function bareTool(methods: Record<string, Method>): Promise<Service> {
  const all: Record<string, Method> = {
    initialize: () => ({ protocolVersion: '2025-06-18', capabilities: { tools: {} } }),
    'tools/list': () => ({ tools: ['work', 'changes'].map((name) => ({ name, inputSchema: { type: 'object' } })) }),
    ...methods,
  };
  return upstream(async (request, response, message: any) => {
    const method = all[message?.method ?? request.method];
    if (!method) return void response.writeHead(202).end();
    const result = await method(message, response, request);
    if (result) sendJson(response, 200, { jsonrpc: '2.0', id: message.id, result });
  });
}

export function messagesTo(service: Service, method: string): any[] {
  return service.requests.map(({ body }) => JSON.parse(body)).filter((message) => message.method === method);
}
