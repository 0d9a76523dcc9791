// What a browser may ask of dsh's interface. dsh has no authentication and many more methods; the gateway holds each
// request against this file before the chat worker sees it.
import * as z from 'zod';

/**
 * The Host that the gateway sends to the worker, with no Origin and no Sec-Fetch-Site: `holdfast open` has checked the
 * browser's. dsh keeps its settings and credential methods for loopback names, so this is not one.
 */
export const interfaceHost = 'interface.invalid';

/** Self only, so that nothing in a model's output can make the browser fetch from elsewhere. */
export const interfaceContentPolicy = [
  "default-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data: blob:",
  "font-src 'self' data:",
  "object-src 'none'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

export const maxInterfaceBodyBytes = 1024 * 1024;

const webSocketPaths = new Set(['/api/events.mux', '/api/events.host']);
const filePath = /^\/(|file|favicon\.svg|(assets|boot|plugins)(\/[\w@-][\w@.-]*)+)$/;

const anything = z.unknown();
const textOnly = z.object({ content: z.array(z.object({ type: z.literal('text') })) });

const payloads = new Map<string, z.ZodType>(
  Object.entries({
    'host.describe': anything,
    'workspace.list': anything,
    'workspace.insertSessionBefore': anything,
    'skill.list': anything,
    'session.list': anything,
    'session.search': anything,
    // In a workspace, never in a directory or under an id of the browser's choosing.
    'session.create': z.strictObject({ workspaceId: z.string() }),
    'session.history': anything,
    'session.prompt': textOnly,
    'session.updateQueue': anything,
    'session.cancel': anything,
    'session.rename': anything,
    'session.fork': anything,
    'subagent.list': anything,
    'subagent.history': anything,
    'subagent.interrupt': anything,
  }),
);

const envelope = z.object({ method: z.string(), payload: z.unknown() });

export interface InterfaceRequest {
  method: string;
  /** Path and query, as they will be sent to the worker. */
  url: string;
  upgrade: boolean;
  /** A POST's whole body, of at most `maxInterfaceBodyBytes`. */
  body?: string;
}

/** Why a request may not reach the worker; undefined if it may. */
export function interfaceRefusal({ method, url, upgrade, body = '' }: InterfaceRequest): string | undefined {
  const [path = ''] = url.split('?', 1);
  if (upgrade) return method === 'GET' && webSocketPaths.has(path) ? undefined : 'There is no such event stream.';
  if (method === 'GET' || method === 'HEAD') return filePath.test(path) ? undefined : 'There is no such file.';

  // The answer to a question that the model put to the holder.
  if (method === 'POST' && path === '/api/respond') return undefined;
  const name = path.replace(/^\/api\//, '');
  const payload = method === 'POST' && name !== path ? payloads.get(name) : undefined;
  if (!payload) return 'This part of the interface is turned off in Holdfast.';
  try {
    const call = envelope.parse(JSON.parse(body));
    if (call.method !== name) return `The body is not a call of ${name}.`;
    payload.parse(call.payload);
    return undefined;
  } catch {
    return `These arguments of ${name} are not allowed.`;
  }
}
