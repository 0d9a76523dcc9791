import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { WebSocket, WebSocketServer } from 'ws';
import { lookUpAsLoopback as lookup } from '../../e2e/cluster/loopback.ts';
import { interfaceContentPolicy, maxInterfaceBodyBytes } from '../../gateway/api/interface.ts';
import { usePod, type ScriptedPod } from '../holder/pod.fixture.ts';
import { useHome } from '../terminal.fixture.ts';
import { openPage, type OpenPage } from './open.fixture.ts';

useHome();
let pod: ScriptedPod;
usePod((started) => (pod = started));

let opened: OpenPage;
let chat: string;
let cookie: string;
let reached: any[];

beforeEach(async () => {
  await pod.enrol();
  reached = [];
  pod.on('interface', (incoming, response) => {
    reached.push(incoming);
    response
      .writeHead(200, { 'set-cookie': 'a=b', location: 'https://example.com/', 'content-security-policy': '' })
      .end('dsh');
  });
  opened = await openPage();
  chat = new URL(opened.chat).origin;
  cookie = (await send(opened.chat)).headers['set-cookie'][0].split(';')[0];
});
afterEach(() => opened.close());

async function send(url: string, headers: Record<string, string> = {}, body?: string): Promise<any> {
  const [response] = await once(
    request(url, { method: body ? 'POST' : 'GET', headers, agent: false, lookup }).end(body),
    'response',
  );
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

test('chat is carried without cookies, and the pod can neither redirect nor loosen the policy', async () => {
  const { body, headers } = await send(
    `${chat}/api/session.list`,
    { cookie: `other=secret; ${cookie}`, origin: chat },
    '{}',
  );
  expect(body).toBe('dsh');
  expect(headers['content-security-policy']).toBe(interfaceContentPolicy);
  expect([headers.location, headers['set-cookie']]).toEqual([undefined, undefined]);
  expect(reached[0].url).toBe('/interface/api/session.list');
  expect(reached[0].headers.cookie).toBeUndefined();
});

test('chat refuses a missing token, another Host or Origin, a service worker and a large body', async () => {
  const answers = await Promise.all([
    send(`${chat}/`),
    send(`${chat}/?token=wrong`),
    send(`${chat}/`, { cookie: `${cookie}x` }),
    send(`${chat}/`, { cookie, host: 'rebound.example' }),
    send(`${chat}/`, { cookie, 'service-worker': 'script' }),
    send(`${chat}/api/session.list`, { cookie }, '{}'),
    send(`${chat}/api/session.list`, { cookie, origin: new URL(opened.wallet).origin }, '{}'),
    send(
      `${chat}/api/session.list`,
      { cookie, origin: chat, 'content-length': String(maxInterfaceBodyBytes + 1) },
      '{}',
    ),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403, 403, 403, 413]);
  expect(reached).toEqual([]);
});

test("chat's cookie is for a host name that no other local server can learn", async () => {
  const { hostname, port } = new URL(chat);
  expect(hostname).toMatch(/^chat-[0-9a-f]{20}\.localhost$/);
  const answer = await send(`http://127.0.0.1:${port}/`, { cookie });
  expect(answer.status).toBe(403);
  expect(JSON.stringify(answer)).not.toContain(hostname);
});

test('a WebSocket passes both ways, from the chat origin only', async () => {
  new WebSocketServer({ server: pod.http, path: '/interface/api/events.mux' }).on('connection', (socket) => {
    socket.on('message', (message) => socket.send(`heard ${message}`));
  });
  const connect = (headers: Record<string, string>) =>
    new WebSocket(`${chat.replace('http', 'ws')}/api/events.mux`, { headers, lookup });
  await expect(once(connect({ cookie, origin: 'http://127.0.0.1:1' }), 'open')).rejects.toThrow('403');
  await expect(once(connect({ origin: chat }), 'open')).rejects.toThrow('403');

  const socket = connect({ cookie, origin: chat });
  await once(socket, 'open');
  socket.send('this');
  expect(String((await once(socket, 'message'))[0])).toBe('heard this');
  await pod.stop();
  await once(socket, 'close');
});

test("only the wallet's own page, with its own token, can answer an ask", async () => {
  const command = JSON.stringify({ type: 'answer', id: pod.propose(), approve: true });
  const { origin } = new URL(opened.wallet);
  const refused = await Promise.all([
    send(`${origin}/`),
    send(`${origin}/command`, { origin, cookie }, command),
    send(`${origin}/${new URL(opened.chat).searchParams.get('token')}/command`, { origin }, command),
    send(`${opened.wallet}command`, { origin: chat }, command),
    send(`${opened.wallet}command`, {}, command),
    send(`${opened.wallet}command`, { origin, host: 'rebound.example' }, command),
  ]);
  expect(new Set(refused.map(({ status }) => status))).toEqual(new Set([403]));
  expect(pod.sent('answer')).toEqual([]);

  expect((await send(`${opened.wallet}command`, { origin }, command)).status).toBe(200);
  expect((await send(`${opened.wallet}command`, { origin }, command)).status).toBe(409);
  expect(pod.sent('answer')).toHaveLength(1);
});
