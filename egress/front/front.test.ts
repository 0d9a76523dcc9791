import { describe, expect, test } from '@jest/globals';
import { runtimeAttester, startFront } from '../../e2e/services/peers.fixture.ts';
import { generateSigningKey } from '../keys/signing-key.ts';
import { alice, closedAfterTest, publisher, upstream } from '../proxy/proxy.fixture.ts';
import type { Credential } from '../ratls/connect.ts';
import { attestedPool } from '../ratls/pool.ts';

const pins = { model: { url: 'https://model.example/v1', name: 'm', peer: { publisher: publisher.publicKey } } };
const runtime = async (signer?: typeof publisher, serial?: number) => ({
  attester: (await runtimeAttester(pins, signer, serial)).attester,
});

async function modelFront(options: object = {}) {
  const paths: string[] = [];
  const model = await upstream((request, response) => {
    paths.push(`${request.method} ${request.url}`);
    response.writeHead(200, { 'set-cookie': 'a=b' }).end('{}');
  });
  const upstreamUrl = `${model.origin}/api/v1/`;
  const front = closedAfterTest(await startFront({ role: 'model', name: 'model', upstreamUrl, publisher, ...options }));
  async function send(credential: Credential | undefined, request: object = {}) {
    const pool = attestedPool('https://front', {
      open: { host: '127.0.0.1', port: front.port },
      credential,
      accept() {},
    });
    closedAfterTest({ close: () => pool.destroy() });
    const headers = { 'holdfast-holder': alice, authorization: 'Bearer mine', 'x-forwarded-for': 'me' };
    const response = await pool.request({
      method: 'POST',
      path: '/v1/chat/completions',
      headers,
      body: '{}',
      ...request,
    });
    await response.body.dump();
    return response;
  }
  return { model, paths, send };
}

describe('a front', () => {
  test('admits only a runtime that its publisher signed, with a high enough serial', async () => {
    const { send, model } = await modelFront({ callers: { minSerial: 2 } });
    const stranger = generateSigningKey();
    const refused = [
      undefined,
      { key: publisher },
      await runtime(),
      await runtime(stranger, 2),
      await runtime(publisher, 1),
    ];
    for (const credential of refused) await expect(send(credential)).rejects.toMatchObject({ reason: 'CallerRefused' });
    expect(model.requests).toEqual([]);
    await send(await runtime(publisher, 2));
    expect(model.requests).toMatchObject([{ holder: alice }]);
  });

  test("that admits any runtime believes a holder's key only from a signed one", async () => {
    const { send, model } = await modelFront({ callers: { anyRuntime: true } });
    await send(await runtime());
    await send(await runtime(publisher));
    expect(model.requests.map(({ holder }) => holder)).toEqual([undefined, alice]);
    await expect(send(undefined)).rejects.toMatchObject({ reason: 'CallerRefused' });
  });

  test('will not serve a tool to any runtime', async () => {
    await expect(modelFront({ role: 'tool', callers: { anyRuntime: true } })).rejects.toMatchObject({
      reason: 'ConfigurationInvalid',
    });
  });

  test("gives a hosted model its own API key, and neither the holder's key nor the fields that it refuses", async () => {
    const hosted = { container: undefined, apiKey: true, dropFields: ['cache_salt'] };
    const { send, model } = await modelFront({ upstream: hosted, apiKey: 'theirs' });
    const response = await send(await runtime(publisher), { body: '{"cache_salt":"s","model":"m"}' });
    const [{ headers, body }] = model.requests;
    expect(Object.keys(headers).sort().join()).toBe('authorization,connection,content-length,host');
    expect([headers.authorization, body]).toEqual(['Bearer theirs', '{"model":"m"}']);
    expect(response.headers['set-cookie']).toBeUndefined();
  });

  test("opens none of the server's other routes, and refuses too large a body", async () => {
    const { send, paths } = await modelFront();
    const caller = await runtime(publisher);
    expect((await send(caller, { path: '/slots' })).statusCode).toBe(404);
    expect((await send(caller, { body: Buffer.alloc(17 << 20) })).statusCode).toBe(413);
    await send(caller, { path: '/v1/../slots?/chat/completions' });
    expect(paths).toEqual(['POST /api/v1/chat/completions']);
  });
});
