import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { closedAfterTest, upstream } from '../proxy/proxy.fixture.ts';
import { Upstream } from './upstream.ts';

const onLinux = process.platform === 'linux' ? test : test.skip;

onLinux('a container that answers on another address too is not ready (needs Linux)', async () => {
  const { origin } = await upstream((_, response) => void response.end());
  async function reason(container?: object) {
    const probed = new Upstream('model', { url: origin, container } as any, undefined);
    return probed.reason().finally(() => probed.destroy());
  }
  expect(await reason({})).toBe('Ready');
  const second = closedAfterTest(createServer((socket) => socket.destroy()));
  await once(second.listen(Number(new URL(origin).port), '127.0.0.2'), 'listening');
  expect([await reason({}), await reason()]).toEqual(['UpstreamExposed', 'Ready']);
});
