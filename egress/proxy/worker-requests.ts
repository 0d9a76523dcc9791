import type { IncomingMessage, ServerResponse } from 'node:http';
import { isObject, rewriteStrings, type JsonObject } from './json.ts';
import type { Peers } from './peers.ts';
import type { Scope } from './scope.ts';
import type { ToolDescription, ToolResult, Tools } from './tools.ts';

const callTimeoutMs = 5 * 60_000;

/** Serves `POST /v1/chat/completions`. It reads the body itself, and never rejects. */
export function proxyModel(peers: Peers, scope: Scope, request: IncomingMessage, response: ServerResponse) {
  return peers.model.serve(scope, request, response);
}

export interface OfferedTools {
  /** Named `<server>.<call>`. */
  tools: ToolDescription[];
  /** Servers that are down. A routine run should wait rather than start without them. */
  unavailable: string[];
  /** Servers that show nothing until the holder acts. The scope has been told. */
  needHolder: string[];
}

export async function listTools(tools: Tools, scope: Scope): Promise<OfferedTools> {
  const offered: OfferedTools = { tools: [], unavailable: [], needHolder: [] };
  const lists = scope.servers.map(async (server) => ({ server, list: await tools.list(scope.holder, server) }));
  for (const { server, list } of await Promise.all(lists)) {
    if (list.kind === 'unavailable') offered.unavailable.push(server);
    else if (list.kind === 'needsHolder') {
      scope.onNeedsHolder(server, scope.redact(list.message));
      offered.needHolder.push(server);
    } else {
      const named = list.tools.map((tool) => ({ ...tool, name: `${server}.${tool.name}` }));
      offered.tools.push(...named.filter(({ name }) => !scope.hidden(name)));
    }
  }
  return offered;
}

/** Every outcome, a refusal included, is a result that the model can read. */
export async function callTool(
  tools: Tools,
  scope: Scope,
  tool: string,
  args: JsonObject,
  cancelled: AbortSignal,
): Promise<ToolResult> {
  const server = scope.servers.find((name) => tool.startsWith(`${name}.`));
  if (server === undefined) return failure(`There is no tool named ${tool}.`);

  const signal = AbortSignal.any([cancelled, scope.signal]);
  const permission = await scope.decide(tool, args, signal).catch(() => undefined);
  if (!permission?.allow) return failure(permission?.reason ?? 'The call could not be checked, so it was not made.');
  if (signal.aborted) return failure('The call was cancelled before it was made.');

  const call = tool.slice(server.length + 1);
  const outcome = await tools.call(scope.holder, server, call, args, { signal, timeoutMs: callTimeoutMs });
  switch (outcome.kind) {
    case 'result':
      return scanned(outcome.result, (text) => scope.redact(text));
    case 'unknownCall':
      return failure(`There is no tool named ${tool}.`);
    case 'unavailable':
      return failure(`The ${server} tool ${outcome.why}. The call may or may not have taken effect.`);
    case 'needsHolder':
      scope.onNeedsHolder(server, scope.redact(outcome.message));
      return failure(`The ${server} tool needs something from the holder, who has been asked. Do not try again now.`);
  }
}

function failure(text: string): ToolResult {
  return { content: [{ type: 'text', text }], isError: true };
}

function scanned({ content, structuredContent, isError }: ToolResult, redact: (text: string) => string): ToolResult {
  const blocks = content.map((block) => {
    const { type, mimeType, data, resource } = block;
    // Base64 holds no readable secret, and a chance match would corrupt it.
    if (type === 'image' || type === 'audio') return { type, mimeType, data };
    if (type === 'resource' && isObject(resource)) {
      const { blob, ...readable } = resource;
      return { type, resource: { ...rewriteStrings(readable, redact), blob } };
    }
    return { ...rewriteStrings(block, redact), type };
  });
  return { content: blocks, structuredContent: rewriteStrings(structuredContent, redact), isError };
}
