import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { expect, test } from '@jest/globals';
import { Client } from 'undici';
import * as z from 'zod';
import { RpcClient } from './rpc.ts';

async function callTo(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = new Client(`http://127.0.0.1:${(server.address() as any).port}`);
  try {
    return await new RpcClient(client, '', { ping: { input: z.object({}), output: z.object({}) } }).call('ping', {});
  } finally {
    await client.destroy();
    server.close().closeAllConnections();
  }
}

test('an answer that never ends is given up', async () => {
  const endless = callTo((_, response) => response.writeHead(409).write('x'.repeat(100_000)));
  await expect(endless).rejects.toMatchObject({ reason: 'TooLarge' });
});

test('an answer that is cut short fails the call', async () => {
  await expect(callTo((_, response) => response.write('{', () => response.destroy()))).rejects.toThrow();
});
