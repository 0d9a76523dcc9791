import { once } from 'node:events';
import { createServer, type AddressInfo, type Server } from 'node:net';

export async function listenOnLoopback(): Promise<{ server: Server; port: number }> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, port: (server.address() as AddressInfo).port };
}

export async function freePort(): Promise<number> {
  const { server, port } = await listenOnLoopback();
  await once(server.close(), 'close');
  return port;
}
