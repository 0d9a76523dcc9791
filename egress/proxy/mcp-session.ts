import type { ClientHttp2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';
import { createParser } from 'eventsource-parser';
import { holderHeader } from '../front/protocol.ts';
import { mebibyte } from './bounded-body.ts';
import { isObject, parseObject, type JsonObject } from './json.ts';
import { pause } from './pause.ts';
import type { ToolPeer } from './tool-peer.ts';

export const maxToolReplyBytes = 4 * mebibyte;
const protocolVersions = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];
const housekeepingMs = 15_000;
const minResumeDelayMs = 100;
const maxServerRequests = 16;

export type McpReply =
  | { kind: 'result'; result: JsonObject }
  | { kind: 'error'; error: JsonObject }
  /** The server turned the request down at the HTTP level. */
  | { kind: 'refused'; status: number; body: JsonObject | undefined }
  /** No usable answer came. The request may have run. */
  | { kind: 'lost'; why: string };

interface Established {
  kind: 'established';
  headers: OutgoingHttpHeaders;
}

/** What one request has seen so far, across the streams that carry its answer. */
interface Progress {
  id: number;
  headers: OutgoingHttpHeaders;
  signal: AbortSignal;
  bytes: number;
  serverRequests: number;
  resumeDelayMs: number;
  lastEventId?: string;
  sessionId?: IncomingHttpHeaders[string];
}

/**
 * One holder's MCP session with one server, over Streamable HTTP. The official client is not used here because it
 * keeps a stream, a fetch stack and a schema compiler alive for every session, and most holders are asleep.
 */
export class McpSession {
  readonly #peer: ToolPeer;
  readonly #holder: string;
  readonly #onToolsChanged: () => void;
  #opening: Promise<Established | McpReply> | undefined;
  #lastId = 0;

  constructor(peer: ToolPeer, holder: string, onToolsChanged: () => void) {
    this.#peer = peer;
    this.#holder = holder;
    this.#onToolsChanged = onToolsChanged;
  }

  /** Never rejects. The request is sent again only when the server has said that it does not know the session. */
  async request(method: string, params: JsonObject, signal: AbortSignal, mayRenew = true): Promise<McpReply> {
    const opening = (this.#opening ??= this.#initialize());
    const session = await opening;
    const discard = () => this.#opening === opening && (this.#opening = undefined);
    if (session.kind !== 'established') {
      discard();
      return session;
    }

    const reply = await this.#exchange(this.#progress(session.headers, signal), method, params);
    // The specification says 404, but servers that follow the SDK's examples say 400.
    const forgotten = reply.kind === 'refused' && [400, 404].includes(reply.status);
    if (!forgotten || !session.headers['mcp-session-id']) return reply;
    discard();
    this.#onToolsChanged();
    return mayRenew ? this.request(method, params, signal, false) : reply;
  }

  async close(): Promise<void> {
    const session = await this.#opening;
    this.#opening = undefined;
    if (session?.kind === 'established' && session.headers['mcp-session-id']) {
      await this.#tell({ ...session.headers, ':method': 'DELETE' });
    }
  }

  async #initialize(): Promise<Established | McpReply> {
    const progress = this.#progress({ [holderHeader]: this.#holder }, AbortSignal.timeout(housekeepingMs));
    const reply = await this.#exchange(progress, 'initialize', {
      protocolVersion: protocolVersions[0],
      capabilities: {},
      clientInfo: { name: 'holdfast', version: '1' },
    });
    if (reply.kind !== 'result') return reply;
    const version = protocolVersions.find((known) => known === reply.result.protocolVersion);
    if (!version) return { kind: 'lost', why: 'speaks an unknown version of MCP' };

    const headers = { ...progress.headers, 'mcp-protocol-version': version, 'mcp-session-id': progress.sessionId };
    await this.#tell(headers, { method: 'notifications/initialized' });
    return { kind: 'established', headers };
  }

  #progress(headers: OutgoingHttpHeaders, signal: AbortSignal): Progress {
    return { id: ++this.#lastId, headers, signal, bytes: 0, serverRequests: 0, resumeDelayMs: minResumeDelayMs };
  }

  async #exchange(progress: Progress, method: string, params: JsonObject): Promise<McpReply> {
    const { id, headers, signal } = progress;
    let reply = await this.#listen(progress, headers, { id, method, params });
    // A server may close the stream of a slow call; asking for the rest of it does not run the call again.
    while (!reply && progress.lastEventId !== undefined && !signal.aborted) {
      const resume = { ...headers, ':method': 'GET', 'last-event-id': progress.lastEventId };
      await pause(progress.resumeDelayMs, signal);
      progress.resumeDelayMs = Math.min(progress.resumeDelayMs * 2, housekeepingMs);
      reply = await this.#listen(progress, resume);
      if (reply?.kind === 'refused') return { kind: 'lost', why: 'lost the call' };
    }
    if (reply) return reply;
    if (!signal.aborted) return { kind: 'lost', why: 'could not be reached, or broke off' };
    if (method !== 'initialize') {
      void this.#tell(headers, { method: 'notifications/cancelled', params: { requestId: id } });
    }
    return { kind: 'lost', why: 'did not answer in time' };
  }

  /** Resolves with nothing when the stream ends before the answer. */
  async #listen(progress: Progress, headers: OutgoingHttpHeaders, message?: JsonObject): Promise<McpReply | undefined> {
    const opened = await this.#send(headers, message, progress.signal);
    if (!opened) return undefined;
    const { status, stream } = opened;
    progress.sessionId = opened.headers['mcp-session-id'];
    const streamed = status === 200 && opened.headers['content-type']?.startsWith('text/event-stream');
    const reply = await (streamed ? this.#readEvents(progress, stream) : readWhole(progress, stream, status));
    release(stream);
    return reply;
  }

  #readEvents(progress: Progress, stream: ClientHttp2Stream): Promise<McpReply | undefined> {
    return new Promise((resolve) => {
      const parser = createParser({
        onRetry: (ms) => (progress.resumeDelayMs = Math.min(Math.max(ms, minResumeDelayMs), 60_000)),
        onEvent: ({ id, data }) => {
          progress.lastEventId = id ?? progress.lastEventId;
          const message = parseObject(data);
          if (typeof message?.method === 'string') return this.#onServerMessage(progress, message);
          const reply = replyIn(message, progress.id);
          if (reply) resolve(reply);
        },
      });
      readText(progress, stream, (text) => parser.feed(text), resolve);
    });
  }

  #onServerMessage(progress: Progress, { id, method }: JsonObject): void {
    if (method === 'notifications/tools/list_changed') this.#onToolsChanged();
    if (id === undefined || ++progress.serverRequests > maxServerRequests) return;
    // Left unanswered, a request for sampling or elicitation would hang the call.
    const answer = method === 'ping' ? { result: {} } : { error: { code: -32601, message: 'Method not found' } };
    void this.#tell(progress.headers, { id, ...answer });
  }

  async #tell(headers: OutgoingHttpHeaders, message?: JsonObject): Promise<void> {
    const opened = await this.#send(headers, message, AbortSignal.timeout(housekeepingMs));
    if (opened) release(opened.stream.resume());
  }

  #send(headers: OutgoingHttpHeaders, message: JsonObject | undefined, signal: AbortSignal) {
    const accept = 'application/json, text/event-stream';
    if (!message) return this.#peer.request({ accept, ...headers }, undefined, signal);
    const body = JSON.stringify({ jsonrpc: '2.0', ...message });
    const entity = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) };
    return this.#peer.request({ ':method': 'POST', accept, ...entity, ...headers }, body, signal);
  }
}

function readWhole(progress: Progress, stream: ClientHttp2Stream, status: number): Promise<McpReply | undefined> {
  return new Promise((resolve) => {
    let text = '';
    stream.on('end', () => {
      if (progress.signal.aborted) return resolve(undefined);
      const body = parseObject(text);
      if (status !== 200) return resolve({ kind: 'refused', status, body });
      resolve(replyIn(body, progress.id) ?? { kind: 'lost', why: 'sent something other than an MCP reply' });
    });
    readText(progress, stream, (more) => (text += more), resolve);
  });
}

function readText(
  progress: Progress,
  stream: ClientHttp2Stream,
  onText: (text: string) => void,
  onStop: (reply: McpReply | undefined) => void,
): void {
  if (stream.destroyed) return onStop(undefined);
  stream.setEncoding('utf8');
  stream.on('close', () => onStop(undefined));
  stream.on('data', (text: string) => {
    progress.bytes += Buffer.byteLength(text);
    if (progress.bytes <= maxToolReplyBytes) return onText(text);
    onStop({ kind: 'lost', why: `sent more than ${maxToolReplyBytes / mebibyte} MiB` });
    stream.destroy();
  });
}

/** The server ends a stream once it has answered. Resetting each one instead would count as a flood of resets. */
function release(stream: ClientHttp2Stream): void {
  if (stream.destroyed) return;
  const timer = setTimeout(() => stream.destroy(), housekeepingMs);
  stream.once('close', () => clearTimeout(timer));
}

function replyIn(message: JsonObject | undefined, id: number): McpReply | undefined {
  if (message?.id !== id) return undefined;
  if (isObject(message.error)) return { kind: 'error', error: message.error };
  return isObject(message.result) ? { kind: 'result', result: message.result } : undefined;
}
