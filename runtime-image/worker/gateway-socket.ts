import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { sandboxPaths } from '../../gateway/api/folder-layout.ts';
import type { SocketRoutes } from '../../gateway/api/worker.ts';

/** One connection for each request: it costs little on a unix socket, and closing it is how a call is cancelled. */
function send(method: string, path: string, body?: string, signal?: AbortSignal): Promise<IncomingMessage> {
  // Node does not support node:http in a start-up snapshot.
  const { request } = process.getBuiltinModule('node:http');
  const headers = { 'content-type': 'application/json' };
  return new Promise((resolve, reject) => {
    request({ socketPath: sandboxPaths.gatewaySocket, agent: false, method, path, headers, signal }, resolve)
      .on('error', reject)
      .end(body);
  });
}

export async function askGateway<Route extends keyof SocketRoutes>(
  route: Route,
  body: SocketRoutes[Route]['request'],
  signal?: AbortSignal,
): Promise<SocketRoutes[Route]['reply']> {
  const [method = '', path = ''] = route.split(' ');
  const response = await send(method, path, JSON.stringify(body), signal);
  if (response.statusCode !== 200) {
    response.destroy();
    throw new Error(
      response.statusCode === 413
        ? 'it is too large for the gateway'
        : `the gateway answered with status ${response.statusCode}`,
    );
  }
  return (await json(response)) as SocketRoutes[Route]['reply'];
}

/** As much of `fetch` as dsh's model adapter uses. Node's own cannot reach a socket, and is slow to load. */
export async function fetchModel(url: string, init: { method: string; body: string; signal: AbortSignal }) {
  const response = await send(init.method, new URL(url).pathname, init.body, init.signal);
  return {
    ok: response.statusCode === 200,
    status: response.statusCode,
    headers: { get: (name: string) => response.headers[name] ?? null },
    json: () => json(response),
    get body() {
      return Readable.toWeb(response);
    },
  };
}
