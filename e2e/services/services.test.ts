import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parseAgentFolder } from '../../crds/agent-folder.ts';
import { closedAfterTest, patiently } from '../../egress/proxy/proxy.fixture.ts';
import { ServiceControl } from './control-client.ts';
import { controlServer } from './control-server.ts';
import { Mailbox } from './mailbox.ts';
import { script } from './script.ts';
import { scriptedModel } from './scripted-model.ts';

const { signal } = patiently;

function mailFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-mail-'));
  closedAfterTest({ close: () => rmSync(folder, { recursive: true }) });
  return folder;
}

/** Plays dsh's part: runs each call that the model makes, until it answers in words. */
async function converse(prompt: string, tools: Record<string, (args: any) => unknown>) {
  const model = closedAfterTest(await scriptedModel().listen());
  const skills = '<available_skills>\n- `inbox-triage`: Triage an inbox as an assistant.\n</available_skills>';
  const messages: any[] = [prompt, 'This is run r-1.', `<system-reminder>${skills}`].map((content) => ({
    role: 'user',
    content,
  }));
  const calls: [string, any][] = [];
  for (;;) {
    const body = JSON.stringify({ messages, tools: Object.keys(tools).map((name) => ({ function: { name } })) });
    const reply = await (await fetch(`${model.origin}/v1/chat/completions`, { method: 'POST', body })).json();
    const { message } = reply.choices[0];
    if (!message.tool_calls) return { calls, said: message.content };
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      calls.push([call.name, JSON.parse(call.arguments)]);
      const result = await tools[call.name](JSON.parse(call.arguments));
      messages.push({
        role: 'tool',
        tool_call_id: id,
        content: typeof result === 'string' ? result : JSON.stringify(result),
      });
    }
  }
}

describe('the mailbox', () => {
  test('wakes a waiting poll when an .eml file is dropped in', async () => {
    const folder = mailFolder();
    const mailbox = closedAfterTest(new Mailbox(folder));
    const waiting = mailbox.changes('0', 30_000, signal);
    writeFileSync(join(folder, 'a.eml'), 'From: Ana <ana@example.com>\nSubject: =?utf-8?Q?Caf=C3=A9?=\n\nHello');
    expect(await waiting).toEqual({ changes: [{ id: 'a', kind: 'arrived' }], cursor: '1' });
    expect(await mailbox.read('a')).toMatchObject({ from: 'ana@example.com', subject: 'Café' });
    await expect(mailbox.read('../a')).rejects.toThrow('no mail');
  });

  test('answers from now without a cursor, and honours a cursor after a restart', async () => {
    const folder = mailFolder();
    writeFileSync(join(folder, 'z.eml'), 'Subject: Old\n\n');
    const before = new Mailbox(folder);
    const { changes, cursor } = await before.changes(undefined, 0, signal);
    before.close();
    writeFileSync(join(folder, 'a.eml'), 'Subject: New\n\n');
    const after = await closedAfterTest(new Mailbox(folder)).changes(cursor, 0, signal);
    expect([changes, after.changes]).toEqual([[], [{ id: 'a', kind: 'arrived' }]]);
  });
});

describe('the scripted model', () => {
  const mails = {
    a: { id: 'a', from: 'ops@example.com', subject: 'Outage', body: 'The database is down.' },
    b: { id: 'b', from: 'ana@example.com', subject: 'Lunch', body: 'Thursday?' },
  };
  const routine = {
    skill: () => 'Sort it.',
    mcp__mail__list: () => ({ mails: [{ id: 'a' }, { id: 'b' }] }),
    mcp__mail__read: ({ id }) => mails[id],
    write: () => 'Created.',
  };

  test('loads the skill, reads the mail, and writes a report that depends on it', async () => {
    const { calls } = await converse('Triage my mail.', routine);
    expect(calls.map(([name]) => name).join()).toBe('skill,mcp__mail__list,mcp__mail__read,mcp__mail__read,write');
    const { file_path, content } = calls.at(-1)![1];
    expect(file_path).toBe('runs/r-1.md');
    expect(content).toMatch(/scripted.*## Urgent.*database is down.*## Needs a reply.*Lunch/s);
  });

  test('reads only the mail that a feed reported', async () => {
    const { said } = await converse('Triage these: [{"id":"b"}]', routine);
    expect(said).toMatch(/1 mail.*Lunch/s);
  });

  test('proposes a valid agent when chat asks for an inbox assistant', async () => {
    const { calls } = await converse('I want an assistant that triages my inbox', {
      ...routine,
      agents: () => 'Asked.',
    });
    const [[, { name, files }]] = calls;
    expect(parseAgentFolder(name, files).definition.trigger).toEqual({ feed: 'mail.changes' });
  });

  test('follows a script in the prompt, and says what it is when it has none', async () => {
    const steps = script(
      { tool: 'mail.read', args: { id: 'b' } },
      { tool: 'write', args: { content: '{{run}} {{result}}' } },
    );
    const { calls, said } = await converse(steps, routine);
    expect(calls[1][1].content).toBe(`r-1 ${JSON.stringify(mails.b)}`);
    expect(said).toContain('Created.');
    expect((await converse('Write a poem.', routine)).said).toContain('not a language model');
  });
});

test('the control port injects faults, shows requests, restarts and delivers mail', async () => {
  const model = closedAfterTest(await scriptedModel().listen());
  const mailbox = closedAfterTest(new Mailbox(mailFolder()));
  const server = closedAfterTest(controlServer(model, mailbox));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const control = new ServiceControl(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const ask = async () =>
    (await fetch(`${model.origin}/v1/chat/completions`, { method: 'POST', body: '{"messages":[]}' })).status;

  await control.inject({ kind: '402', count: 1 });
  await control.restart(10);
  expect([await ask(), await ask()]).toEqual([402, 200]);
  expect((await control.requests()).map(({ fault }) => fault)).toEqual(['402', undefined]);
  expect(await control.requests(1)).toHaveLength(1);
  await expect(control.inject({ kind: 'flood' as never })).rejects.toThrow('kind');

  const { id } = await control.deliver('Subject: Raw\n\nText');
  expect((await mailbox.read(id)).subject).toBe('Raw');
});
