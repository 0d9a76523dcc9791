import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { afterEach, expect, test } from '@jest/globals';
import { Registry } from 'prom-client';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { serveRelay } from './relay.ts';
import { readHello } from './server-name.ts';

const closers: (() => unknown)[] = [];
afterEach(() => closers.splice(0).forEach((close) => close()));

function helloFor(servername?: string): Promise<Buffer> {
  return new Promise((resolve) => {
    const client = connectTls({ servername, socket: new Duplex({ read() {}, write: (chunk) => resolve(chunk) }) });
    closers.push(() => client.destroy());
  });
}

async function dial(server: any) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return connect({ port: server.address().port, host: '127.0.0.1', noDelay: true }).on('error', () => undefined);
}

test('a hello that arrives in pieces is read whole and kept byte for byte', async () => {
  const hello = await helloFor('a.example');
  const server = createServer();
  const read = once(server, 'connection').then(([socket]) => readHello(socket).finally(() => socket.destroy()));
  const client = await dial(server);
  closers.push(() => server.close());
  for (const piece of [hello.subarray(0, 3), hello.subarray(3, 100), hello.subarray(100)])
    await sleep(20, client.write(piece));
  expect(await read).toEqual({ serverName: 'a.example', bytes: hello });
});

test.each([
  ['plain HTTP', async () => 'GET / HTTP/1.1\r\n\r\n', 'no_hello'],
  ['a hello with no name', () => helloFor(), 'no_hello'],
  ['half a hello', async () => (await helloFor('a.example')).subarray(0, 50), 'no_hello'],
  [
    'an oversized hello',
    async () => Buffer.concat([Buffer.from('16030140000101ffff', 'hex'), Buffer.alloc(20_000)]),
    'no_hello',
  ],
  ['an unknown name', () => helloFor('a.example'), 'unknown_name'],
])('%s is hung up on without a byte in reply', async (_, bytes, result) => {
  const registry = new Registry();
  const relay = serveRelay(() => undefined, registry, result === 'no_hello' ? 300 : 30_000);
  closers.push(relay.close);
  const client = await dial(relay.server);
  client.resume().write(await bytes());
  await new Promise((resolve) => client.once('close', resolve));
  expect(client.bytesRead).toBe(0);
  await waitFor('the count', async () => (await registry.metrics()).includes(`{result="${result}"} 1`));
});
