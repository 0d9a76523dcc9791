import { once } from 'node:events';
import { createServer } from 'node:http2';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { expect, test } from '@jest/globals';
import { Registry } from 'prom-client';
import { ApiClient } from './api-client.ts';
import { kitMetrics } from './kit-metrics.ts';

type Reply = [code: number, retryAfter?: string];

/** A server that gives these replies in turn, and then succeeds. */
async function askOf(replies: Reply[], signal?: AbortSignal) {
  const times: number[] = [];
  const server = createServer((_, response) => {
    const [code, retryAfter] = replies[times.push(performance.now()) - 1] ?? [200];
    response.writeHead(code, retryAfter ? { 'retry-after': retryAfter } : {}).end('{"message":"Said."}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const config = new KubeConfig();
  const cluster = { name: 'mock', server: `http://127.0.0.1:${(server.address() as any).port}`, skipTLSVerify: true };
  config.loadFromClusterAndUser(cluster, { name: 'nobody' });
  const api = new ApiClient(config, kitMetrics(new Registry()));
  const code = await api.request('/', signal && { signal }).then(
    () => 200,
    (error) => error.code,
  );
  api.close();
  server.close();
  return { code, times };
}

test('a request that is told when to come back does so, and no sooner', async () => {
  const { code, times } = await askOf([
    [429, '1'],
    [503, '0'],
  ]);
  expect([code, times.length]).toEqual([200, 3]);
  expect(times[1] - times[0]).toBeGreaterThan(990);
});

test.each<[string, Reply[], number, number]>([
  ['that names no time', [[503]], 503, 1],
  ['that may follow a write', [[504, '0']], 504, 1],
  ['given ten times', Array(20).fill([429, '0']), 429, 10],
])('a refusal %s is left to the caller', async (_, replies, expected, tries) => {
  const { code, times } = await askOf(replies);
  expect([code, times.length]).toEqual([expected, tries]);
});

test('the wait ends with the deadline of the request', async () => {
  expect((await askOf([[429, '3600']], AbortSignal.timeout(2000))).code).toBe(429);
});
