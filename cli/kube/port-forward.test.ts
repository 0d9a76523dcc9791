import { once } from 'node:events';
import { expect, test } from '@jest/globals';
import { WebSocketServer } from 'ws';
import { connectAttested } from '../../egress/ratls/connect.ts';
import { portForward } from './port-forward.ts';

test('a refusal that arrives together with the upgrade fails the connection, and not the process', async () => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  server.on('headers', (_headers, request) => request.socket.cork());
  server.on('connection', (socket, request) => {
    for (const message of ['\0pp', '\x01pp', '\x01connection refused']) socket.send(Buffer.from(message));
    request.socket.uncork();
  });
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const cluster: any = { endpoint: async () => ({ url, options: {} }) };

  const failure = await connectAttested({
    open: () => portForward(cluster, { namespace: 'team', name: 'relay' }, 8443),
    accept() {},
  }).catch((error) => error);
  server.close();
  expect(failure).toMatchObject({
    reason: 'Unreachable',
    cause: { message: expect.stringContaining('not listening') },
  });
});
