import { expect, test } from '@jest/globals';
import { freePort } from '../../e2e/cluster/loopback.ts';
import { testImage } from '../../e2e/services/peers.fixture.ts';
import { encodeInitdata, measure } from '../identity/initdata.ts';
import { closedAfterTest, until, upstream } from '../proxy/proxy.fixture.ts';
import { frontConfigurationSchema } from './configuration.ts';
import { runFront } from './main.ts';

function initdataFor(url: string): string {
  const settings = { upstream: { url, apiKey: true }, callers: { anyRuntime: true } };
  const front = frontConfigurationSchema.parse({ name: 'model', image: testImage, platform: 'simulated', ...settings });
  return encodeInitdata(measure({ role: 'model', front }).initdata);
}

async function started(env: NodeJS.ProcessEnv) {
  const stop = Promise.withResolvers<void>();
  const ports = { attested: 0, health: await freePort() };
  const lines: string[] = [];
  const running = runFront({ env, stopped: stop.promise, log: (line) => lines.push(line), host: '127.0.0.1', ports });
  closedAfterTest({ close: () => (stop.resolve(), running) });
  await until(() => lines.some((line) => line.startsWith('front:')));
  const get = (path: string) => fetch(`http://127.0.0.1:${ports.health}${path}`);
  return { get, reason: async () => (await (await get('/readyz')).json()).reason };
}

test('a front is ready once its upstream is, and says why until then', async () => {
  let status = 503;
  const keys = new Set();
  const model = await upstream(
    ({ headers }, response) => void (keys.add(headers.authorization), response.writeHead(status).end()),
  );
  const { get, reason } = await started({ HOLDFAST_INITDATA: initdataFor(model.origin), HOLDFAST_UPSTREAM_KEY: 'k\n' });
  expect(await reason()).toBe('UpstreamUnavailable');
  status = 401;
  await until(async () => (await reason()) === 'UpstreamRefusedKey');
  status = 200;
  await until(async () => (await get('/readyz')).ok);
  expect([...keys]).toEqual(['Bearer k']);
});

test.each([
  ['ConfigurationInvalid', { HOLDFAST_INITDATA: 'rubbish' }],
  ['UpstreamKeyMissing', {}],
  ['SignatureInvalid', { HOLDFAST_UPSTREAM_KEY: 'k', HOLDFAST_SIGNATURE: 'a.b.c' }],
])('a front that cannot start stays alive and serves %s', async (expected, env) => {
  const { get, reason } = await started({ HOLDFAST_INITDATA: initdataFor((await upstream(() => {})).origin), ...env });
  expect([(await get('/healthz')).status, (await get('/readyz')).status, await reason()]).toEqual([200, 503, expected]);
});
