import type { ClientHttp2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';
import { createParser } from 'eventsource-parser';
import { holderHeader } from '../front/protocol.ts';
import { mebibyte } from './bounded-body.ts';
import { isObject, parseObject, type JsonObject } from './json.ts';
import { clientInfo, statelessRequest, statelessVersion } from './mcp-stateless.ts';
import { pause } from './pause.ts';
import type { ToolPeer } from './tool-peer.ts';

export const maxToolReplyBytes = 4 * mebibyte;
const protocolVersions = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];
const housekeepingMs = 15_000;
const minResumeDelayMs = 100;
const maxServerRequests = 16;
const maxInterimResults = 8;

export type McpReply =
  | { kind: 'result'; result: JsonObject }
  | { kind: 'error'; error: JsonObject }
  /** The server turned the request down at the HTTP level. */
  | { kind: 'refused'; status: number; body: JsonObject | undefined }
  /** No usable answer came. The request may have run. */
  | { kind: 'lost'; why: string };

export interface McpCall {
  method: string;
  params: JsonObject;
  /** Of the tool being called. */
  inputSchema?: JsonObject;
}

interface Established {
  kind: 'established';
  stateless: boolean;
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

  /**
   * Never rejects. The request is sent again only when the server has said that it does not know the session, or asks
   * to be called again.
   */
  async request(call: McpCall, signal: AbortSignal, mayRenew = true): Promise<McpReply> {
    const opening = (this.#opening ??= this.#initialize());
    const session = await opening;
    const discard = () => this.#opening === opening && (this.#opening = undefined);
    if (session.kind !== 'established') {
      discard();
      return session;
    }

    const reply = await (session.stateless
      ? this.#askStateless(call, signal)
      : this.#exchange(this.#progress(session.headers, signal), call.method, call.params));
    if (!isUnknownToServer(reply)) return reply;
    // Without a session too: the server may now speak another revision.
    discard();
    this.#onToolsChanged();
    if (session.stateless && isObject(reply.body?.error)) return { kind: 'error', error: reply.body.error };
    return mayRenew && session.headers['mcp-session-id'] ? this.request(call, signal, false) : reply;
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
      clientInfo,
    });
    if (reply.kind === 'error' || isUnknownToServer(reply)) return (await this.#discover(progress.signal)) ?? reply;
    if (reply.kind !== 'result') return reply;
    const version = protocolVersions.find((known) => known === reply.result.protocolVersion);
    if (!version) return { kind: 'lost', why: 'speaks an unknown version of MCP' };

    const headers = { ...progress.headers, 'mcp-protocol-version': version, 'mcp-session-id': progress.sessionId };
    await this.#tell(headers, { method: 'notifications/initialized' });
    return { kind: 'established', stateless: false, headers };
  }

  async #discover(signal: AbortSignal): Promise<Established | undefined> {
    const reply = await this.#askStateless({ method: 'server/discover', params: {} }, signal);
    const versions = reply.kind === 'result' ? reply.result.supportedVersions : undefined;
    if (!Array.isArray(versions) || !versions.includes(statelessVersion)) return undefined;
    return { kind: 'established', stateless: true, headers: {} };
  }

  /** This revision resumes no stream, and closing one cancels its request. */
  async #askStateless({ method, params: asked, inputSchema }: McpCall, signal: AbortSignal): Promise<McpReply> {
    let requestState: unknown;
    for (let round = 0; round <= maxInterimResults; round++) {
      const { headers, params } = statelessRequest(method, { ...asked, requestState }, inputSchema);
      const progress = this.#progress({ ...headers, [holderHeader]: this.#holder }, signal);
      const reply = await this.#listen(progress, progress.headers, { id: progress.id, method, params });
      if (reply?.kind !== 'result' || (reply.result.resultType ?? 'complete') === 'complete') {
        return reply ?? unanswered(signal);
      }
      ({ requestState } = reply.result);
      if (reply.result.inputRequests || typeof requestState !== 'string') break;
      await pause(minResumeDelayMs, signal);
    }
    return { kind: 'lost', why: 'asked for input that it cannot be given' };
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
    if (signal.aborted && method !== 'initialize') {
      void this.#tell(headers, { method: 'notifications/cancelled', params: { requestId: id } });
    }
    return unanswered(signal);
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

/** For a session the specification says 404, but servers that follow the SDK's examples say 400. */
function isUnknownToServer(reply: McpReply): reply is Extract<McpReply, { kind: 'refused' }> & { status: 400 | 404 } {
  return reply.kind === 'refused' && [400, 404].includes(reply.status);
}

function unanswered({ aborted }: AbortSignal): McpReply {
  return { kind: 'lost', why: aborted ? 'did not answer in time' : 'could not be reached, or broke off' };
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
