import { lookup } from 'node:dns';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type LookupFunction, type Server } from 'node:net';

export async function listenOnLoopback(): Promise<{ server: Server; port: number }> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, port: (server.address() as AddressInfo).port };
}

/** For a name under `localhost`, which browsers resolve by themselves and the system may not. */
export const lookUpAsLoopback: LookupFunction = (_name, options, found) => lookup('127.0.0.1', options, found);

export async function freePort(): Promise<number> {
  const { server, port } = await listenOnLoopback();
  await once(server.close(), 'close');
  return port;
}

/** With a socket that was opened in another network namespace, this joins the two for one address. */
export function passConnections(server: Server, target: { host: string; port: number }): void {
  server.on('connection', (caller) => {
    const callee = connect({ ...target, noDelay: true });
    caller.setNoDelay();
    caller.on('error', () => callee.destroy()).pipe(callee);
    callee.on('error', () => caller.destroy()).pipe(caller);
  });
}
