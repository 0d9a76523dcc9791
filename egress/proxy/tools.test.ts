import { mkdtempSync, rmSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { mailService } from '../../e2e/services/mail-server.ts';
import { Mailbox } from '../../e2e/services/mailbox.ts';
import { sendJson } from '../../e2e/services/service.ts';
import {
  alice,
  bareTool,
  behindFront,
  bob,
  closedAfterTest,
  githubToken,
  messagesTo,
  patiently,
  recordingScope,
  sendEvents,
  until,
  upstream,
} from './proxy.fixture.ts';
import { callTool, listTools } from './worker-requests.ts';

const { signal } = patiently;
const letter = { to: 'bob@example.com', subject: 'Hello' };
const done = { content: [{ type: 'text', text: 'done' }] };

async function mailTool() {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-mail-'));
  closedAfterTest({ close: () => rmSync(folder, { recursive: true }) });
  const mailbox = closedAfterTest(new Mailbox(folder));
  const mail = closedAfterTest(await mailService(mailbox).listen());
  return { mail, mailbox, ...(await behindFront('tool', mail.origin)) };
}

async function toolWith(methods: Parameters<typeof bareTool>[0]) {
  const server = await bareTool(methods);
  const rig = await behindFront('tool', server.origin);
  return { server, ...rig, work: (options = patiently) => rig.tools.call(alice, 'mail', 'work', {}, options) };
}

describe('sessions', () => {
  test('are one for each holder, named to the tool, over a single attested connection', async () => {
    const { tools, mail, connections } = await mailTool();
    await Promise.all([alice, bob, alice, bob].map((holder) => tools.call(holder, 'mail', 'list', {}, patiently)));
    const calls = mail.requests.filter(({ body }) => body.includes('tools/call'));
    expect(calls.map(({ holder }) => holder).sort()).toEqual([alice, alice, bob, bob].sort());
    expect(new Set(calls.map(({ holder, headers }) => `${holder} ${headers['mcp-session-id']}`)).size).toBe(2);
    expect(new Set(calls.map(({ headers }) => headers['mcp-session-id'])).size).toBe(2);
    expect(connections).toHaveLength(1);
  });

  test('start again after the tool restarts, and the call then runs once', async () => {
    const { tools, mail, mailbox } = await mailTool();
    await tools.list(alice, 'mail');
    await mail.restart(50);
    expect(await tools.call(alice, 'mail', 'send', letter, patiently)).toMatchObject({ result: { isError: false } });
    expect(mailbox.outbox()).toHaveLength(1);
    expect(messagesTo(mail, 'initialize')).toHaveLength(2);
  });

  test('are renewed once only, when a tool forgets each at once', async () => {
    const { work, server } = await toolWith({
      initialize: (_, response) => response.setHeader('mcp-session-id', 's') && { protocolVersion: '2025-03-26' },
      'tools/call': (_, response) => sendJson(response, 404, {}),
    });
    expect(await work()).toEqual({ kind: 'unavailable', why: 'answered 404' });
    expect(messagesTo(server, 'tools/call')).toHaveLength(2);
  });

  test('are refused to a server that speaks an unknown version', async () => {
    const { work } = await toolWith({ initialize: () => ({ protocolVersion: '1999-01-01' }) });
    expect(await work()).toEqual({ kind: 'unavailable', why: 'speaks an unknown version of MCP' });
  });

  test('end at the tool when their holder is forgotten', async () => {
    const ended: unknown[] = [];
    const { tools } = await toolWith({
      initialize: (_, response) => response.setHeader('mcp-session-id', 's') && { protocolVersion: '2025-03-26' },
      DELETE: (_, response, { headers }) => void (ended.push(headers['mcp-session-id']), response.end()),
    });
    await tools.list(alice, 'mail');
    tools.forget(alice);
    await until(() => ended.length);
    expect(ended).toEqual(['s']);
  });
});

describe('a list of tools', () => {
  const named = (...names: string[]) => names.map((name) => ({ name, description: '', inputSchema: {} }));

  test('is read across pages, once, and separately for each holder', async () => {
    const { tools, server } = await toolWith({
      'tools/list': ({ params }, _, { headers }) =>
        params.cursor
          ? { tools: named(headers['holdfast-holder'] === alice ? 'hers' : 'his') }
          : { tools: named('first'), nextCursor: '2' },
    });
    await tools.list(alice, 'mail');
    expect(await tools.list(alice, 'mail')).toEqual({ kind: 'tools', tools: named('first', 'hers') });
    expect(await tools.list(bob, 'mail')).toEqual({ kind: 'tools', tools: named('first', 'his') });
    expect(messagesTo(server, 'tools/list')).toHaveLength(4);
  });

  test('goes on after an empty cursor, and leaves out only the tool that is malformed', async () => {
    const { tools } = await toolWith({
      'tools/list': ({ params }) => ({
        tools: params.cursor === '' ? named('second') : [...named('first'), { name: 7 }],
        nextCursor: '',
      }),
    });
    expect(await tools.list(alice, 'mail')).toEqual({ kind: 'tools', tools: named('first', 'second') });
  });

  test('that never ends is given up', async () => {
    const { tools } = await toolWith({ 'tools/list': () => ({ tools: [], nextCursor: 'more' }) });
    expect(await tools.list(alice, 'mail')).toMatchObject({
      kind: 'unavailable',
      why: expect.stringContaining('pages'),
    });
  });

  test('is read again when the tool announces a change, or an unlisted call is asked for', async () => {
    const offered = ['work'];
    const { tools, work } = await toolWith({
      'tools/list': () => ({ tools: named(...offered) }),
      'tools/call': ({ id }, response) =>
        void sendEvents(response, { method: 'notifications/tools/list_changed' }, { id, result: done }).end(),
    });
    expect(await tools.call(alice, 'mail', 'rest', {}, patiently)).toEqual({ kind: 'unknownCall' });
    offered.push('rest');
    expect(await tools.call(alice, 'mail', 'rest', {}, patiently)).toMatchObject({ kind: 'result' });
    offered.push('play');
    await work();
    expect(await tools.list(alice, 'mail')).toEqual({ kind: 'tools', tools: named('work', 'rest', 'play') });
  });

  test('shows a worker only what it may use, and says which server is down', async () => {
    const { tools, mail } = await mailTool();
    const { scope } = recordingScope({ hidden: (tool) => tool === 'mail.send' });
    mail.inject({ kind: '503', count: 1 });
    expect(await listTools(tools, scope)).toEqual({ tools: [], unavailable: ['mail'], needHolder: [] });
    const names = (await listTools(tools, scope)).tools.map(({ name }) => name);
    expect(names).toEqual(['mail.list', 'mail.read', 'mail.changes']);
  });
});

describe('a call', () => {
  test.each(['cut', 'garbage', '503'] as const)('that may have run is not repeated after %s', async (kind) => {
    const { work, server } = await toolWith({ 'tools/call': () => done });
    server.inject({ kind, count: 1, match: 'tools/call' });
    expect(await work()).toMatchObject({ kind: 'unavailable' });
    expect(messagesTo(server, 'tools/call')).toHaveLength(1);
    expect(await work()).toMatchObject({ kind: 'result' });
  });

  test("is the only thing that starts a session: the front's health check names one", async () => {
    const probes: unknown[] = [];
    const tool = await upstream(({ headers }, response) => {
      probes.push(headers['mcp-session-id']);
      sendJson(response, 404, {});
    });
    const { peers } = await behindFront('tool', tool.origin);
    expect(await peers.tool('mail')!.health.reachable()).toBe(true);
    expect([...new Set(probes)]).toEqual(['holdfast-probe']);
  });

  test('that outlasts its timeout is cancelled at the tool', async () => {
    let held!: ServerResponse;
    const { work, server, tools } = await toolWith({ 'tools/call': (_, response) => void (held = response) });
    await tools.list(alice, 'mail');
    expect(await work({ signal, timeoutMs: 500 })).toEqual({ kind: 'unavailable', why: 'did not answer in time' });
    await until(() => held?.destroyed && messagesTo(server, 'notifications/cancelled').length);
    expect(messagesTo(server, 'notifications/cancelled')[0].params.requestId).toBe(
      messagesTo(server, 'tools/call')[0].id,
    );
  });

  test('may be cancelled, with over a thousand others, without costing the shared connection', async () => {
    const { peers, work, connections } = await toolWith({
      GET: (_, response) => sendEvents(response).flushHeaders(),
      'tools/call': () => done,
    });
    const cancel = new AbortController();
    await Promise.all(Array.from({ length: 1100 }, () => peers.tool('mail')!.request({}, undefined, cancel.signal)));
    cancel.abort();
    expect([(await work()).kind, connections.length]).toEqual(['result', 1]);
  });

  test('whose stream is lost is resumed from its last event, not made again', async () => {
    let id: number;
    const { work, server } = await toolWith({
      'tools/call': (message, response) =>
        void ((id = message.id), sendEvents(response).end('id: e1\nretry: 1\ndata:\n\n')),
      GET: (_, response, { headers }) =>
        void sendEvents(response, headers['last-event-id'] === 'e1' && { id, result: done }).end(),
    });
    expect(await work()).toMatchObject({ kind: 'result', result: done });
    expect(messagesTo(server, 'tools/call')).toHaveLength(1);
  });

  test('answers pings, and declines what else the tool asks of it', async () => {
    const answers = () => messagesTo(server, undefined as never);
    const { work, server } = await toolWith({
      async 'tools/call'({ id }, response) {
        sendEvents(response, { id, method: 'ping' }, { id: 'e', method: 'elicitation/create' });
        await until(() => answers().length === 2);
        sendEvents(response, { id, result: done }).end();
      },
    });
    expect(await work()).toMatchObject({ kind: 'result' });
    expect(answers().map(({ result, error }) => result ?? error.code)).toEqual(expect.arrayContaining([{}, -32601]));
  });

  test('takes a large result, and refuses one that is too large or too deep', async () => {
    const text = (length: number) => ({ content: [{ type: 'text', text: 'x'.repeat(length) }] });
    const deep = { structuredContent: JSON.parse('{"a":'.repeat(500) + '1' + '}'.repeat(500)) };
    const results = [text(5 << 20), deep, text(3 << 20)];
    const { work } = await toolWith({ 'tools/call': () => results.shift() });
    expect(await work()).toEqual({ kind: 'unavailable', why: 'sent more than 4 MiB' });
    expect((await work()).kind).toBe('unavailable');
    expect((await work()).kind).toBe('result');
  });

  test('passes a protocol error to the model as a tool error', async () => {
    const error = { code: -32602, message: 'Unknown folder' };
    const { work } = await toolWith({ 'tools/call': ({ id }, response) => sendJson(response, 200, { id, error }) });
    expect(await work()).toMatchObject({ result: { isError: true, content: [{ text: 'Unknown folder' }] } });
  });
});

describe("a worker's call", () => {
  test('sends nothing until it has been decided and recorded', async () => {
    const { tools, mail, mailbox, connections } = await mailTool();
    const decision = Promise.withResolvers<{ allow: true }>();
    const result = callTool(
      tools,
      recordingScope({ decide: () => decision.promise }).scope,
      'mail.send',
      letter,
      signal,
    );
    await new Promise((resolve) => setTimeout(resolve, 200));
    expect([connections, mail.requests]).toEqual([[], []]);
    decision.resolve({ allow: true });
    expect((await result).isError).toBe(false);
    expect(mailbox.outbox()).toHaveLength(1);
  });

  test('sends nothing if it is denied, cannot be decided, or is for a server outside its scope', async () => {
    const { tools, connections } = await mailTool();
    const texts = [];
    for (const overrides of [
      { decide: async () => ({ allow: false, reason: 'No outside mail.' }) },
      { decide: () => Promise.reject(new Error('disk full')) },
      { servers: [] },
      { signal: AbortSignal.abort() },
    ]) {
      const result = await callTool(tools, recordingScope(overrides).scope, 'mail.send', letter, signal);
      texts.push(result.isError && result.content[0].text);
    }
    expect(texts).toEqual([
      'No outside mail.',
      'The call could not be checked, so it was not made.',
      'There is no tool named mail.send.',
      'The call was cancelled before it was made.',
    ]);
    expect(connections).toEqual([]);
  });

  test('returns no secret, in text or in structured content', async () => {
    const { tools, mailbox } = await mailTool();
    const id = mailbox.deliver({ subject: 'Keys', body: `Here it is:\n${githubToken}\nThanks` });
    const result = await callTool(tools, recordingScope().scope, 'mail.read', { id }, signal);
    expect(JSON.stringify(result)).not.toContain(githubToken.slice(4, 20));
    expect(JSON.parse(result.content[0].text as string).body).toContain('[redacted]\nThanks');
    expect(result.structuredContent!.body).toContain('[redacted]\nThanks');
  });

  test.each(['needs_holder', 'needs_holder_error'] as const)('asks the holder on %s', async (kind) => {
    const { tools, mail } = await mailTool();
    const { scope, seen } = recordingScope();
    mail.inject({ kind, match: 'tools/call' });
    expect((await callTool(tools, scope, 'mail.list', {}, signal)).isError).toBe(true);
    expect(seen.needsHolder).toEqual([['mail', 'Sign in to your mailbox again.']]);
  });

  test("asks the holder on an error as MCP's Python SDK words it", async () => {
    const text = 'Error executing tool work: {"needs_holder": true}';
    const { work } = await toolWith({ 'tools/call': () => ({ content: [{ type: 'text', text }], isError: true }) });
    expect((await work()).kind).toBe('needsHolder');
  });

  test('does not ask the holder for a plain 403, or because a result merely says so', async () => {
    const replies = [
      (response: ServerResponse) => sendJson(response, 403, {}),
      () => ({ structuredContent: { needs_holder: true } }),
    ];
    const { work } = await toolWith({ 'tools/call': (_, response) => replies.shift()!(response) });
    expect([(await work()).kind, (await work()).kind]).toEqual(['unavailable', 'result']);
  });
});
