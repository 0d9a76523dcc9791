import { once } from 'node:events';
import { appendFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { freePort } from '../e2e/cluster/loopback.ts';
import { connectAttested } from '../egress/ratls/connect.ts';
import { generateSigningKey } from '../egress/keys/signing-key.ts';
import { relayName } from '../gateway/api/relay-name.ts';
import { canScriptPods, startRig, until, type Rig, type Running, type Space } from './testing/rig.fixture.ts';

(canScriptPods ? describe : describe.skip)('ledgers, notices and the relay (needs Linux)', () => {
  let rig: Rig;
  let operator: Running;
  let team: Space;
  let alice: string;
  let dir: string;
  let flags: string[];
  const sink = { up: true, refused: 0, posts: [] as any[] };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (sink.up) sink.posts.push({ path: request.url, token: request.headers['x-token'], body });
    else sink.refused++;
    response.writeHead(sink.up ? 200 : 503).end('{}');
  });
  const edit = (change: (folder: any) => void) => team.script.homeOf(alice).edit(alice, change);

  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${(server.address() as any).port}`;
    dir = await mkdtemp(`${tmpdir()}/holdfast-ledger-`);
    flags = [
      `--ledger-file=${dir}/ledger.jsonl`,
      `--ledger-otlp-url=${url}/v1/logs`,
      '--ledger-otlp-headers=x-token=a%20b',
      `--ask-webhook=${url}/s3cret/{holder}`,
    ];
    rig = await startRig();
    operator = await rig.operator(...flags);
    team = await rig.space('team');
    await team.harness();
    await team.reaches('harnesses', 'main', 'Ready');
    alice = await team.holder('alice');
  }, 180_000);
  afterAll(async () => {
    await rig.stop();
    server.close();
    await rm(dir, { recursive: true });
  });

  test('ledger entries reach both sinks in order, and a sink that is down for a while loses none', async () => {
    const lines = Array.from({ length: 1200 }, (_, index) => JSON.stringify({ seq: index + 1 }));
    await appendFile(`${dir}/ledger.jsonl`, '{"torn');
    sink.up = false;
    edit((folder) => folder.ledger.push(...lines));
    await until('two refusals', () => sink.refused >= 2);
    await team.reaches('holders', 'alice', ({ ledger }) => ledger.seq === 1200 && ledger.shipped === 0);

    sink.up = true;
    await team.reaches('holders', 'alice', ({ ledger }) => ledger.shipped === 1200);
    const records = sink.posts.flatMap(({ body }) => body.resourceLogs[0].scopeLogs[0].logRecords);
    expect(records.map(({ body }) => body.stringValue)).toEqual(lines);
    expect(sink.posts[0].token).toBe('a b');
    expect([...new Set((await readFile(`${dir}/ledger.jsonl`, 'utf8')).trimEnd().split('\n'))]).toEqual([
      '{"torn',
      ...lines,
    ]);
  });

  test('a new ask is announced once, without content, through an outage and a change of leader', async () => {
    Object.assign(sink, { up: false, refused: 0, posts: [] });
    edit((folder) => folder.asks++);
    await until('a refusal', () => sink.refused);
    sink.up = true;
    await team.reaches('holders', 'alice', ({ announcedAsks }) => announcedAsks === 1);
    expect(operator.log).not.toContain('s3cret');

    await operator.kill('SIGTERM');
    operator = await rig.operator(...flags);
    await until('the new leader', async () => (await operator.metric(/^holdfast_open_asks/)) === 1);
    await sleep(1500);
    edit((folder) => folder.asks++);
    await team.reaches('holders', 'alice', ({ announcedAsks }) => announcedAsks === 2);
    expect(sink.posts.map(({ path, body }) => [path, body])).toEqual([
      ['/s3cret/alice', { namespace: 'team', holder: 'alice', openAsks: 1, text: 'alice has 1 open ask in Holdfast.' }],
      [
        '/s3cret/alice',
        { namespace: 'team', holder: 'alice', openAsks: 2, text: 'alice has 2 open asks in Holdfast.' },
      ],
    ]);
  });

  test("the relay carries RA-TLS to the holder's pod, follows a move, and reaches nothing else", async () => {
    const port = await freePort();
    await (await rig.start('relay', `--port=${port}`)).ready();
    async function podReachedAs(servername: string) {
      const { socket } = await connectAttested({ open: { host: '127.0.0.1', port }, servername, accept() {} });
      const pod = [...team.script.pods.values()].find(({ sockets }) => [...sockets].at(-1)?.openedAt > started);
      socket.destroy();
      return pod?.name;
    }
    let started = performance.now();
    expect(await podReachedAs(relayName(alice, 'main', 'team'))).toBe('main-0');
    await team.annotate('holders', 'alice', 'move-to', 'main-1');
    await until(
      'the new route',
      async () => ((started = performance.now()), (await podReachedAs(relayName(alice, 'main', 'team'))) === 'main-1'),
    );

    // A status that names a pod of another harness is no route, although that pod would answer.
    await operator.kill();
    const { publicKey } = generateSigningKey();
    await team.create('holders', 'bob', { harness: 'other', publicKey });
    await team.patch('holders', 'bob/status', { status: { pod: 'main-0' } });
    await sleep(500);
    for (const name of [
      relayName(publicKey, 'other', 'team'),
      relayName(publicKey, 'main', 'team'),
      relayName(alice, 'main', 'system'),
    ]) {
      await expect(podReachedAs(name)).rejects.toMatchObject({ reason: 'Unreachable' });
    }
  });
});
