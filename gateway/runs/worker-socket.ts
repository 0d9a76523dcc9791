import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { callTool, listTools, proxyModel } from '../../egress/proxy/worker-requests.ts';
import {
  agentsOperationSchema,
  builtInTools,
  maxBodyBytes,
  modelRoute,
  scanSchema,
  toolCallSchema,
  type Permission,
  type ToolCall,
} from '../api/worker.ts';
import { operateAgents } from '../chat/agents-tool.ts';
import type { HolderParts } from '../holders/parts.ts';
import { callerGone, readJson, sendJson } from '../http/json-exchange.ts';
import type { WorkerScope } from './worker-scope.ts';

/** Serves one worker's socket. Between runs there is no scope, and nothing is allowed. */
export function workerSocket(parts: HolderParts, currentScope: () => WorkerScope | undefined): RequestListener {
  return (request, response) => {
    const scope = currentScope();
    const route = `${request.method} ${request.url}`;
    if (!scope || scope.signal.aborted) return sendJson(response, 403, { error: 'No run is under way.' });
    if (route === modelRoute) return void proxyModel(parts.pod.peers, scope, request, response);
    answer(parts, scope, route, request, response).then(
      (reply) => sendJson(response, reply ? 200 : 404, reply ?? { error: 'There is no such route.' }),
      () => sendJson(response, 400, { error: 'The request could not be served.' }),
    );
  };
}

async function answer(
  parts: HolderParts,
  scope: WorkerScope,
  route: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<object | undefined> {
  const { tools } = parts.pod;
  switch (route) {
    case 'GET /tools':
      return scope.toolList(await listTools(tools, scope));
    case 'POST /tools/call': {
      const { tool, args } = await readJson(request, toolCallSchema, maxBodyBytes);
      return callTool(tools, scope, tool, args, callerGone(response));
    }
    case 'POST /policy/check':
      return checkBuiltIn(scope, await readJson(request, toolCallSchema, maxBodyBytes), callerGone(response));
    case 'POST /policy/scan': {
      const { texts } = await readJson(request, scanSchema, maxBodyBytes);
      return { texts: texts.map((text) => scope.redact(text)) };
    }
    case 'POST /agents':
      return scope.kind === 'chat'
        ? operateAgents(parts, await readJson(request, agentsOperationSchema, maxBodyBytes))
        : undefined;
    default:
      return undefined;
  }
}

async function checkBuiltIn(scope: WorkerScope, { tool, args }: ToolCall, gone: AbortSignal): Promise<Permission> {
  const known: readonly string[] = builtInTools[scope.kind];
  if (!known.includes(tool)) return { allow: false, reason: `There is no tool named ${tool} here.` };
  return scope.decide(tool, args, AbortSignal.any([gone, scope.signal]));
}
