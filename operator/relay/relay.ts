import { connect, createServer, type Socket } from 'node:net';
import { Counter, Gauge, type Registry } from 'prom-client';
import { RATLS_PORT } from '../../egress/identity/pod-shape.ts';
import { readHello } from './server-name.ts';

const MAX_CONNECTIONS = 4096;
/** For the hello and the connection to the pod together. */
const SETUP_TIMEOUT_MS = 10_000;
const socketOptions = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };

/** Joins each connection to the pod that its TLS server name stands for. TLS ends in the pod, so only ciphertext passes. */
export function serveRelay(
  addressOf: (serverName: string) => string | undefined,
  registry: Registry,
  setupTimeoutMs = SETUP_TIMEOUT_MS,
) {
  const clients = new Set<Socket>();
  const registers = [registry];
  const results = new Counter({
    name: 'holdfast_relay_connections_total',
    help: 'Connections by result.',
    labelNames: ['result'],
    registers,
  });
  const open = new Gauge({
    name: 'holdfast_relay_open_connections',
    help: 'Connections that are open.',
    registers,
    collect: (): void => open.set(clients.size),
  });

  async function relay(client: Socket): Promise<string> {
    const deadline = setTimeout(() => client.destroy(), setupTimeoutMs);
    clients.add(client);
    client.on('error', () => client.destroy());
    client.once('close', () => {
      clearTimeout(deadline);
      clients.delete(client);
    });
    const hello = await readHello(client);
    const host = hello && addressOf(hello.serverName.toLowerCase());
    if (!hello || !host || client.destroyed) {
      client.destroy();
      return hello ? 'unknown_name' : 'no_hello';
    }

    const pod = connect({ host, port: RATLS_PORT, ...socketOptions });
    pod.on('error', () => client.destroy());
    client.once('close', () => pod.destroy());
    pod.write(hello.bytes);
    client.pipe(pod).pipe(client);
    return new Promise((resolve) => {
      pod.once('close', () => resolve('pod_unreachable'));
      pod.once('connect', () => {
        clearTimeout(deadline);
        resolve('relayed');
      });
    });
  }

  const server = createServer(socketOptions, (client) => void relay(client).then((result) => results.inc({ result })));
  server.maxConnections = MAX_CONNECTIONS;
  server.on('drop', () => results.inc({ result: 'too_many' }));
  return {
    server,
    close(): void {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
