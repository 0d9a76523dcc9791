import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { mebibyte } from './bounded-body.ts';
import { isObject, objectsIn, parseObject, type JsonObject } from './json.ts';
import { McpSession, type McpReply } from './mcp-session.ts';
import type { Peers } from './peers.ts';

const listTimeoutMs = 30_000;
const listFreshMs = 60_000;
const maxPages = 100;
const maxTools = 1000;
const maxListLength = 4 * mebibyte;
const maxMessageLength = 1000;

const toolSchema = z.object({
  name: z.string().min(1).max(128),
  description: z.string().default(''),
  inputSchema: z.record(z.string(), z.unknown()),
});
/** One malformed tool must not take the server's others with it. */
const pageSchema = z.object({ tools: z.array(toolSchema.nullable().catch(null)), nextCursor: z.string().nullish() });

export type ToolDescription = z.output<typeof toolSchema>;

/** An MCP tool result. */
export interface ToolResult {
  content: (JsonObject & { type: string })[];
  structuredContent?: JsonObject;
  isError: boolean;
}

/** `message` is the tool's own text: it is holder content. `why` is ours. */
type Failure = { kind: 'needsHolder'; message: string } | { kind: 'unavailable'; why: string };
export type ListOutcome = { kind: 'tools'; tools: readonly ToolDescription[] } | Failure;
export type CallOutcome = { kind: 'result'; result: ToolResult } | { kind: 'unknownCall' } | Failure;

export interface CallOptions {
  signal: AbortSignal;
  timeoutMs: number;
}

interface Client {
  session: McpSession;
  listed?: { tools: readonly ToolDescription[]; at: number };
  listing?: Promise<ListOutcome>;
}

/** Every holder's MCP sessions. Nothing that a server told one holder is shown to another. */
export class Tools {
  readonly #peers: Peers;
  readonly #clients = new Map<string, Map<string, Client>>();
  /** Most holders are offered the same list, so equal lists are kept once. */
  readonly #lists = new LRUCache<string, readonly ToolDescription[]>({ max: 64 });

  constructor(peers: Peers) {
    this.#peers = peers;
  }

  /** A known list is returned at once, and renewed in the background when it is old. */
  async list(holder: string, server: string): Promise<ListOutcome> {
    const client = this.#client(holder, server);
    if (!client) return { kind: 'unavailable', why: 'is not a tool of this harness' };
    if (!client.listed) return this.#relist(client);
    if (performance.now() - client.listed.at > listFreshMs) void this.#relist(client);
    return { kind: 'tools', tools: client.listed.tools };
  }

  async call(
    holder: string,
    server: string,
    name: string,
    args: JsonObject,
    options: CallOptions,
  ): Promise<CallOutcome> {
    const client = this.#client(holder, server);
    if (!client) return { kind: 'unknownCall' };
    const isNamed = (tool: ToolDescription) => tool.name === name;
    let tool = client.listed?.tools.find(isNamed);
    if (!tool) {
      const list = await this.#relist(client);
      if (list.kind !== 'tools') return list;
      tool = list.tools.find(isNamed);
    }
    if (!tool) return { kind: 'unknownCall' };

    const call = { method: 'tools/call', params: { name, arguments: args }, inputSchema: tool.inputSchema };
    const reply = await withDeadline(options, (signal) => client.session.request(call, signal));
    const outcome = outcomeOf(reply);
    // A server without sessions changes its tools unannounced; an error is the only sign.
    if (outcome.kind === 'result' && outcome.result.isError) client.listed = undefined;
    return outcome;
  }

  /** Ends the holder's sessions. */
  forget(holder: string): void {
    for (const { session } of this.#clients.get(holder)?.values() ?? []) void session.close();
    this.#clients.delete(holder);
  }

  #client(holder: string, server: string): Client | undefined {
    const peer = this.#peers.tool(server);
    if (!peer) return undefined;
    const clients = this.#clients.get(holder) ?? new Map<string, Client>();
    const client: Client = clients.get(server) ?? {
      session: new McpSession(peer, holder, () => (client.listed = undefined)),
    };
    this.#clients.set(holder, clients.set(server, client));
    return client;
  }

  #relist(client: Client): Promise<ListOutcome> {
    return (client.listing ??= readPages(client.session).then((outcome) => {
      client.listing = undefined;
      if (outcome.kind !== 'tools') return outcome;
      const digest = hash('sha256', JSON.stringify(outcome.tools));
      const tools = this.#lists.get(digest) ?? outcome.tools;
      this.#lists.set(digest, tools);
      client.listed = { tools, at: performance.now() };
      return { kind: 'tools', tools };
    }));
  }
}

/** The object that a result carries, as structured content or as JSON text. */
export function dataOf({ content, structuredContent }: ToolResult): JsonObject | undefined {
  // MCP's Python SDK wraps a returned string as `{result}`, and puts words before a raised one.
  if (structuredContent && Object.keys(structuredContent).join() !== 'result') return structuredContent;
  const text = content[0]?.text;
  return typeof text === 'string' ? parseObject(text.replace(/^Error executing tool \S+: /, '')) : undefined;
}

async function readPages(session: McpSession): Promise<ListOutcome> {
  const signal = AbortSignal.timeout(listTimeoutMs);
  const tools = new Map<string, ToolDescription>();
  let length = 0;
  let cursor: string | undefined;
  for (let pages = 0; pages < maxPages; pages++) {
    const reply = await session.request({ method: 'tools/list', params: { cursor } }, signal);
    if (reply.kind !== 'result') return failureOf(reply);
    const page = pageSchema.safeParse(reply.result).data;
    if (!page) return { kind: 'unavailable', why: 'sent a malformed list of tools' };
    for (const tool of page.tools) if (tool) tools.set(tool.name, tool);
    length += JSON.stringify(page).length;
    if (tools.size > maxTools || length > maxListLength) break;
    // An empty cursor is a valid one, but servers that mean "no more" by it send it again.
    if (typeof page.nextCursor !== 'string' || (page.nextCursor === cursor && !cursor))
      return { kind: 'tools', tools: [...tools.values()] };
    cursor = page.nextCursor;
  }
  return { kind: 'unavailable', why: `lists more than ${maxTools} tools, ${maxPages} pages or 4 MiB` };
}

function outcomeOf(reply: McpReply): CallOutcome {
  if (reply.kind === 'error') {
    // The model can act on "invalid arguments", so a protocol error is passed on as the tool's own.
    const text = typeof reply.error.message === 'string' ? reply.error.message : 'The tool refused the call.';
    const result = { content: [{ type: 'text', text }], isError: true };
    return needsHolder(reply.error.data, text) ?? { kind: 'result', result };
  }
  if (reply.kind !== 'result') return failureOf(reply);
  const { content, structuredContent, isError } = reply.result;
  const result: ToolResult = { content: objectsIn(content).filter(isBlock), isError: isError === true };
  if (isObject(structuredContent)) result.structuredContent = structuredContent;
  return (result.isError && needsHolder(dataOf(result))) || { kind: 'result', result };
}

function isBlock(block: JsonObject): block is ToolResult['content'][number] {
  return typeof block.type === 'string';
}

function failureOf(reply: Exclude<McpReply, { kind: 'result' }>): Failure {
  switch (reply.kind) {
    case 'lost':
      return { kind: 'unavailable', why: reply.why };
    case 'error':
      return needsHolder(reply.error.data, reply.error.message) ?? { kind: 'unavailable', why: 'refused the request' };
    case 'refused':
      return (
        (reply.status === 403 && needsHolder(reply.body)) || { kind: 'unavailable', why: `answered ${reply.status}` }
      );
  }
}

function needsHolder(data: unknown, otherwise?: unknown): Failure | undefined {
  if (!isObject(data) || data.needs_holder !== true) return undefined;
  const message = [data.message, data.error, otherwise].find((text) => typeof text === 'string') ?? '';
  return { kind: 'needsHolder', message: message.slice(0, maxMessageLength) };
}

/** Unlike `AbortSignal.any`, this leaves nothing behind on a signal that outlives thousands of polls. */
async function withDeadline<T>({ signal, timeoutMs }: CallOptions, work: (signal: AbortSignal) => Promise<T>) {
  const deadline = new AbortController();
  const stop = () => deadline.abort(signal.reason);
  const timer = setTimeout(() => deadline.abort(new DOMException('No answer in time', 'TimeoutError')), timeoutMs);
  if (signal.aborted) stop();
  signal.addEventListener('abort', stop);
  try {
    return await work(deadline.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
  }
}
