import { once } from 'node:events';
import { connect as connectHttp2, createServer as createHttp2Server } from 'node:http2';
import { createServer as createTcpServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import { describe, expect, test } from '@jest/globals';
import { readyForHttp2 } from '../front/http2-handover.ts';
import { frontConfiguration, runtimeConfiguration, snpGuest } from '../identity/configuration.fixture.ts';
import { signIdentity } from '../identity/identity-signature.ts';
import { measure } from '../identity/initdata.ts';
import { requirePin } from '../identity/pin.ts';
import { generateSigningKey } from '../keys/signing-key.ts';
import { loadAttester, simulatedAttester, type Attester } from './attester.ts';
import { bindingsOf } from './binding.ts';
import { connectAttested } from './connect.ts';
import { readFrame, writeFrame } from './frames.ts';
import { helloSchema, MAX_FRAME_BYTES } from './messages.ts';
import { attestedPool } from './pool.ts';
import { afterTest, attestedServer, listening } from './ratls.fixture.ts';

const model = await simulatedAttester(frontConfiguration());
const runtime = await simulatedAttester(runtimeConfiguration());
const pinned = (peer: any) =>
  requirePin(peer, { role: 'model', platformClass: 'simulated', identities: [model.identity] });

function poolTo(open: any, options: object = {}, poolOptions: object = {}) {
  const pool = attestedPool('https://peer.invalid', { open, accept: pinned, ...options }, poolOptions);
  afterTest(() => pool.destroy());
  return pool;
}

const ask = async (pool: any) => (await pool.request({ method: 'POST', path: '/', body: 'secret' })).body.json();

/** Answers the hello with whatever `evidenceFor` gives, and keeps every byte that arrives afterwards. */
async function recordingPeer(evidenceFor: (binding: Buffer) => Promise<unknown>) {
  const received = Promise.withResolvers<string>();
  const server = createTlsServer(model.certificate, async (socket) => {
    const { context } = await readFrame(socket, helloSchema, 1024);
    const { server: binding } = bindingsOf(socket, model.certificate.publicKey, Buffer.from(context, 'base64'));
    let bytes = '';
    socket.on('data', (chunk) => (bytes += chunk)).on('error', () => {});
    socket.on('close', () => received.resolve(bytes));
    writeFrame(socket, { evidence: await evidenceFor(binding) });
  });
  return { ...(await listening(server)), received: received.promise };
}

describe('a caller', () => {
  test('learns the identity, configuration and publisher of its peer', async () => {
    const publisher = generateSigningKey();
    const claims = { role: 'model', name: 'qwen', platform: 'simulated', identity: model.identity, serial: 7 } as const;
    const { open } = await attestedServer(
      await simulatedAttester(model.configuration, await signIdentity(claims, publisher)),
    );
    const { socket, peer } = await connectAttested({ open, accept: pinned });
    socket.destroy();
    expect(peer).toMatchObject({
      identity: model.identity,
      platform: 'simulated',
      configuration: model.configuration,
      signature: { publisher: publisher.publicKey, name: 'qwen', serial: 7 },
    });
  });

  test('is known to the server as anonymous, by key or by evidence', async () => {
    const { open } = await attestedServer(model);
    const key = generateSigningKey();
    expect(await ask(poolTo(open))).toEqual({ kind: 'anonymous' });
    expect(await ask(poolTo(open, { credential: { key } }))).toEqual({ kind: 'key', key: key.publicKey });
    expect(await ask(poolTo(open, { credential: { attester: runtime } }))).toMatchObject({
      kind: 'attested',
      peer: { identity: runtime.identity },
    });
  });

  test.each([
    ['returns false', () => false],
    ['throws', (caller: any) => pinned(caller.peer)],
  ])('is refused before any request when admit %s', async (_how, admit) => {
    let requests = 0;
    const { open } = await attestedServer(model, { admit }, () => void requests++);
    await expect(ask(poolTo(open, { credential: { attester: runtime } }))).rejects.toMatchObject({
      reason: 'CallerRefused',
    });
    expect(requests).toBe(0);
  });

  test("cannot claim another's key", async () => {
    const { open } = await attestedServer(model);
    const key = { ...generateSigningKey(), publicKey: generateSigningKey().publicKey };
    await expect(ask(poolTo(open, { credential: { key } }))).rejects.toMatchObject({ reason: 'CallerRefused' });
  });

  test("cannot hand the server's own evidence back", async () => {
    let shown: any;
    const watched: Attester = { ...model, prove: async (...args) => (shown = await model.prove(...args)) };
    const { open } = await attestedServer(watched);
    const attester = { ...runtime, prove: async () => shown };
    await expect(ask(poolTo(open, { credential: { attester } }))).rejects.toThrow('made for another connection');
  });

  test('on the simulated platform is never admitted by a server on hardware', async () => {
    const { open } = await attestedServer({ ...model, platform: 'snp' });
    await expect(ask(poolTo(open, { credential: { attester: runtime } }))).rejects.toThrow('simulated');
  });
});

describe('no byte follows the hello to a peer', () => {
  const other = frontConfiguration({ name: 'other' });
  const onHardware = frontConfiguration({ platform: 'snp', guests: [snpGuest] });
  const cases: [string, string, (binding: Buffer) => Promise<unknown>][] = [
    [
      'with another identity',
      'IdentityNotPinned',
      async (binding) => (await simulatedAttester(other)).prove(binding, 'server'),
    ],
    [
      'with evidence from another connection',
      'BindingMismatch',
      async () => {
        let shown: unknown;
        const { open } = await attestedServer({
          ...model,
          prove: async (...args) => (shown = await model.prove(...args)),
        });
        await ask(poolTo(open));
        return shown;
      },
    ],
    [
      'that shows initdata it was not started with',
      'ConfigurationMismatch',
      async (binding) => ({
        ...(await (await simulatedAttester(other)).prove(binding, 'server')),
        initdata: model.initdata,
      }),
    ],
    [
      'that claims hardware under the test root',
      'PlatformMismatch',
      async (binding) => ({ ...(await model.prove(binding, 'server')), initdata: measure(onHardware).initdata }),
    ],
    [
      'without collateral',
      'CollateralUnavailable',
      async (binding) => ({ ...(await model.prove(binding, 'server')), collateral: undefined }),
    ],
    [
      'that leaves out the revocation list',
      'CollateralUnavailable',
      async (binding) => {
        const evidence: any = await model.prove(binding, 'server');
        return { ...evidence, collateral: { snp: { certificates: evidence.collateral.snp.certificates } } };
      },
    ],
    ['that answers with nonsense', 'HandshakeFailed', async () => 'nonsense'],
    ['whose frame is too large', 'HandshakeFailed', async () => 'x'.repeat(MAX_FRAME_BYTES)],
  ];

  test.each(cases)('%s', async (_name, reason, evidenceFor) => {
    const { open, received } = await recordingPeer(evidenceFor);
    await expect(ask(poolTo(open, { credential: { key: generateSigningKey() } }))).rejects.toMatchObject({ reason });
    expect(await received).toBe('');
  });

  test('while an honest one, watched the same way, does get the credential', async () => {
    const { open, received } = await recordingPeer((binding) => model.prove(binding, 'server'));
    await expect(connectAttested({ open, accept: pinned, timeoutMs: 3000 })).rejects.toMatchObject({
      reason: 'Unreachable',
    });
    expect(await received).toContain('anonymous');
  });
});

describe('a handshake', () => {
  test('with a silent peer ends at its deadline, and closes the connection', async () => {
    const closed = Promise.withResolvers();
    const { open } = await listening(createTcpServer((socket) => socket.resume().on('close', closed.resolve)));
    await expect(connectAttested({ open, accept: pinned, timeoutMs: 200 })).rejects.toMatchObject({
      reason: 'Unreachable',
    });
    await closed.promise;
  });

  test('with a closed port, or a peer that speaks no TLS, fails with a reason', async () => {
    const server = createTcpServer((socket) => socket.on('error', () => {}).end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    const { open } = await listening(server);
    await expect(connectAttested({ open, accept: pinned })).rejects.toMatchObject({ reason: 'HandshakeFailed' });
    server.close();
    await expect(connectAttested({ open, accept: pinned })).rejects.toMatchObject({ reason: 'Unreachable' });
  });

  test.each([
    ['says nothing', ''],
    ['speaks plain HTTP', 'GET / HTTP/1.1\r\nHost: x\r\n\r\n'],
  ])('is closed by the server when the client %s', async (_what, text) => {
    let requests = 0;
    const { open } = await attestedServer(model, { timeoutMs: 500 }, () => void requests++);
    const socket = connectTls({ ...open, rejectUnauthorized: false }).on('error', () => {});
    socket.resume().write(text);
    await new Promise((resolve) => socket.once('close', resolve));
    expect(requests).toBe(0);
  });

  test('below TLS 1.3 is refused', async () => {
    const { open } = await attestedServer(model);
    const socket = connectTls({ ...open, rejectUnauthorized: false, maxVersion: 'TLSv1.2' });
    await expect(once(socket, 'secureConnect')).rejects.toThrow();
  });
});

describe('a pool', () => {
  test('pays for one attestation across many requests', async () => {
    const { open, sockets } = await attestedServer(model);
    const pool = poolTo(open, {}, { connections: 1 });
    for (let i = 0; i < 20; i++) await ask(pool);
    expect(sockets).toHaveLength(1);
  });

  test('attests again once a connection is old, without cutting its stream', async () => {
    let finish = () => {};
    let attestations = 0;
    const { open } = await attestedServer(model, {}, (request, response) => {
      if (request.url !== '/stream') return void response.end('{}');
      response.write('first ');
      finish = () => response.end('last');
    });
    const pool = poolTo(open, { accept: () => void attestations++ }, { clientTtl: 50 });
    const stream = await pool.request({ method: 'GET', path: '/stream' });
    await sleep(100);
    await ask(pool);
    await sleep(100);
    await ask(pool);
    finish();
    expect(await stream.body.text()).toBe('first last');
    expect(attestations).toBe(3);
  });

  test('is made to reconnect by a server that has known it for too long', async () => {
    const { open } = await attestedServer(model, { maxAgeMs: 0 });
    const { headers, body } = await poolTo(open).request({ method: 'GET', path: '/' });
    await body.dump();
    expect(headers.connection).toBe('close');
  });
});

test('an old HTTP/2 session is told to go away, and its open stream still finishes', async () => {
  const answer = Promise.withResolvers<void>();
  const http = createHttp2Server((_request, response) => void answer.promise.then(() => response.end('done')));
  const { open } = await attestedServer(model, { http, maxAgeMs: 2000 });
  const { socket } = await connectAttested({ open, accept: pinned });
  await readyForHttp2(socket);
  const session = connectHttp2('https://peer.invalid', { createConnection: () => socket });
  afterTest(() => session.destroy());
  const stream = session.request().setEncoding('utf8');
  await once(session, 'goaway');
  answer.resolve();
  expect(await stream.toArray()).toEqual(['done']);
});

test.each([{}, { HOLDFAST_INITDATA: 'not gzip' }])('a pod with the environment %j does not start', async (env) => {
  await expect(loadAttester(env)).rejects.toMatchObject({ reason: 'ConfigurationInvalid' });
});
