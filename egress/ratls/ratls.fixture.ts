import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo, Server, Socket } from 'node:net';
import { afterEach } from '@jest/globals';
import type { Attester } from './attester.ts';
import { callerOf, serveAttested, type ServeOptions } from './server.ts';

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function afterTest(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

export async function listening(server: Server) {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket));
  afterTest(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { open: { host: '127.0.0.1', port: (server.address() as AddressInfo).port }, sockets };
}

const tellCaller: RequestListener = (request, response) => response.end(JSON.stringify(callerOf(request.socket)));

/** An attested server that answers each request with its caller, unless given another listener. */
export async function attestedServer(attester: Attester, options: Partial<ServeOptions> = {}, listener = tellCaller) {
  return listening(serveAttested({ attester, http: createServer(listener), ...options }));
}
