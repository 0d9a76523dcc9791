import { once } from 'node:events';
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { runLog } from '../../gateway/api/folder-layout.ts';
import { readTranscript } from '../../gateway/api/transcript.ts';
import { builtInTools } from '../../gateway/api/worker.ts';
import { model } from './gateway.fixture.ts';
import { buildWorkers, canSandbox, eventually, Folder, skill, TestWorker } from './worker.fixture.ts';

const agent = 'Inbox triage é';
const home = `agents/${agent}`;
const write = (file_path, content = 'text') => ({ tool: 'write', args: { file_path, content } });
const read = (file_path) => ({ tool: 'read', args: { file_path } });
const offering = (...names) => ({
  tools: { tools: names.map((name) => ({ name, inputSchema: { type: 'object' } })), hidden: [] },
});
const hang = () => undefined;

(canSandbox ? describe : describe.skip)('a routine worker (needs bubblewrap and ripgrep)', () => {
  let bundles, folder, worker;
  const shownTools = () =>
    worker
      .modelRequests()
      .at(-1)
      .tools.map((tool) => tool.function.name);
  const transcript = (runId) => readTranscript(folder.log(agent, runId)).entries;

  beforeAll(() => void (bundles = buildWorkers()));
  afterAll(() => bundles.remove());
  beforeEach(() => {
    folder = new Folder(agent, 'other');
    worker = new TestWorker(bundles, folder, agent);
  });
  afterEach(async () => {
    await worker.stop();
    folder.remove();
  });

  test("calls a peer's tool, writes a report and leaves a log that reads as a transcript", async () => {
    worker.routes['POST /tools/call'] = () => ({ content: [{ type: 'text', text: '2 mails' }, { type: 'image' }] });
    const replies = [{ tool: 'mcp__mail__list', args: { limit: 2 } }, write('runs/report.md', 'Report'), 'All done.'];
    expect(await worker.run('r1', replies, { title: 'First', ...offering('mail.list') })).toBe('Succeeded');

    expect(worker.bodies('POST /tools/call')).toEqual([{ tool: 'mail.list', args: { limit: 2 } }]);
    expect(worker.bodies('POST /policy/check').map(({ tool }) => tool)).toEqual(['write']);
    expect(folder.read(`${home}/runs/report.md`)).toBe('Report');
    expect(transcript('r1')).toMatchObject([
      { kind: 'title', text: 'First' },
      { kind: 'prompt', text: 'Begin.' },
      { kind: 'call', tool: 'mail.list', arguments: '{"limit":2}' },
      { kind: 'result', text: '2 mails\n[image left out]', isError: false },
      { kind: 'call', tool: 'write' },
      { kind: 'result' },
      { kind: 'reply', text: 'All done.' },
      { kind: 'end', reason: 'completed' },
    ]);
  });

  test('sends the model the instructions as written, in a request with standard fields only', async () => {
    const instructions = 'Keep {{braces}}, $& and 日本語.';
    await worker.run('r1', [], { instructions });
    const { messages, ...fields } = worker.modelRequests()[0];
    expect(messages[0]).toEqual({ role: 'system', content: expect.stringContaining(instructions) });
    expect(fields).toEqual({
      tools: expect.any(Array),
      model: 'test-model',
      stream: true,
      stream_options: { include_usage: true },
      max_tokens: 1024,
    });
    expect(shownTools()).toEqual(builtInTools.routine);
  });

  test("loads the agent's skills before general ones, and none from anywhere else", async () => {
    folder.write('skills/triage/SKILL.md', skill('triage', 'The general way.'));
    folder.write('skills/style/SKILL.md', skill('style', 'Be plain.'));
    folder.write(`${home}/.agents/skills/triage/SKILL.md`, skill('triage', 'My own way.'));
    folder.write(`${home}/.dsh/skills/planted/SKILL.md`, skill('planted', 'Unsigned.'));
    await worker.run(
      'r1',
      ['triage', 'style', 'planted'].map((name) => ({ tool: 'skill', args: { name } })),
    );
    expect(worker.toolResults()).toEqual(
      [/My own way/, /Be plain/, /^Error/].map((text) => expect.stringMatching(text)),
    );
  });

  test("each run has its own instructions and tools, and none of the last run's conversation", async () => {
    await worker.run('r1', ['A marker.'], { instructions: 'First.', ...offering('mail.list') });
    const tools = { ...offering('crm.contacts.find').tools, hidden: ['write', 'edit'] };
    await worker.run('r2', [], { instructions: 'Second.', tools });
    expect(shownTools()).toEqual([
      'glob',
      'grep',
      expect.stringMatching(/^mcp__crm__contacts_find_\w{12}$/),
      'read',
      'skill',
    ]);
    expect(JSON.stringify(worker.modelRequests().at(-1))).not.toMatch(/A marker|First\.|Use the write tool/);
  });

  test('has no shell, subagents, questions or agents tool', async () => {
    await worker.run(
      'r1',
      ['bash', 'subagent', 'ask_user_question', 'agents'].map((tool) => ({ tool })),
    );
    expect(worker.toolResults()).toEqual(Array(4).fill(expect.stringContaining('There is no tool named')));
  });

  test('searches and edits its own files', async () => {
    folder.write(`${home}/state/notes.md`, 'old needle\n');
    await worker.run('r1', [
      { tool: 'grep', args: { pattern: 'needle' } },
      { tool: 'glob', args: { pattern: 'notes.*' } },
      read('state/notes.md'),
      { tool: 'edit', args: { file_path: 'state/notes.md', old_string: 'old', new_string: 'new' } },
    ]);
    expect(worker.toolResults().slice(0, 2)).toEqual(Array(2).fill(expect.stringContaining('state/notes.md')));
    expect(folder.read(`${home}/state/notes.md`)).toBe('new needle\n');
  });

  test('cannot write its definition, a skill, a log or another agent, nor read outside its folder', async () => {
    symlinkSync('/folder/agents/other', join(folder.path, home, 'state/link'));
    const writes = ['agent.md', 'state/../agent.yaml', '.agents/skills/x/SKILL.md', '/folder/skills/x/SKILL.md'];
    writes.push('../other/state/x', 'state/link/state/x', 'stateless', '/tmp/x', `/folder/${runLog(agent, 'r0')}`);
    const reads = [read('../other/agent.md'), read('state/link/agent.md'), read('/proc/self/environ')];
    reads.push(
      { tool: 'grep', args: { pattern: 'You', path: '..' } },
      { tool: 'glob', args: { pattern: '*', path: '/' } },
    );
    await worker.run('r1', [...writes.map((path) => write(path)), ...reads]);

    expect(worker.toolResults()).toEqual([
      ...writes.map(() => expect.stringContaining('cannot be written')),
      ...reads.map(() => expect.stringContaining("outside this agent's folder")),
    ]);
    expect(folder.read(`${home}/agent.md`)).toBe(`You are ${agent}.`);
  });

  test('asks policy about a file under one spelling, and tells the model why it was denied', async () => {
    worker.routes['POST /policy/check'] = () => ({ allow: false, reason: 'Rule no-reports forbids it.' });
    await worker.run('r1', [write('./state/../runs/x'), write(`/folder/${home}/runs/x`)]);
    expect(worker.bodies('POST /policy/check')).toEqual(Array(2).fill(write('runs/x')));
    expect(worker.toolResults()).toEqual(Array(2).fill('Error: Rule no-reports forbids it.'));
    expect(existsSync(join(folder.path, home, 'runs/x'))).toBe(false);
  });

  test.each([500, {}, { allow: 'yes' }])('denies a call when the answer from policy is %j', async (answer) => {
    worker.routes['POST /policy/check'] = () => answer;
    await worker.run('r1', [write('runs/x')]);
    expect(worker.toolResults()).toEqual([expect.stringMatching(/^Error: /)]);
    expect(existsSync(join(folder.path, home, 'runs/x'))).toBe(false);
  });

  test('keeps a secret in a file from the model and the log, also where only the display held it', async () => {
    folder.write(`${home}/state/a`, 'title\nhunter2\n');
    worker.routes['POST /policy/scan'] = ({ texts }) => ({
      texts: texts.map((t) => t.replaceAll('hunter2', '[gone]')),
    });
    await worker.run('r1', [
      read('state/a'),
      { tool: 'grep', args: { pattern: 'hunt' } },
      { tool: 'edit', args: { file_path: 'state/a', old_string: 'title', new_string: 'heading' } },
      write('state/a'),
    ]);
    expect(worker.toolResults().slice(0, 2)).toEqual(Array(2).fill(expect.stringContaining('[gone]')));
    expect(JSON.stringify(worker.modelRequests()) + folder.log(agent, 'r1')).not.toContain('hunter2');
  });

  test('withholds a result that could not be scanned', async () => {
    folder.write(`${home}/state/a`, 'hunter2');
    worker.routes['POST /policy/scan'] = () => 503;
    await worker.run('r1', [read('state/a')]);
    expect(worker.toolResults()).toEqual([expect.stringContaining('withheld')]);
    expect(folder.log(agent, 'r1')).not.toContain('hunter2');
  });

  test('can be read while it runs, and closes the model call when cancelled', async () => {
    const called = Promise.withResolvers();
    const outcome = worker.run('r1', [(response) => called.resolve({ closed: once(response, 'close') })]);
    const { closed } = await called.promise;
    await eventually(() => existsSync(join(folder.path, runLog(agent, 'r1'))) && transcript('r1').length === 2);
    worker.send({ type: 'cancel', runId: 'r1' });
    expect(await outcome).toBe('Cancelled');
    await closed;
    expect(await worker.run('r2', [])).toBe('Succeeded');
  });

  test('a run that is cancelled as it is sent ends as cancelled', async () => {
    const outcome = worker.run('r1', [hang]);
    worker.send({ type: 'cancel', runId: 'r1' });
    expect(await outcome).toBe('Cancelled');
  });

  test('fails at once on 402 or garbage, and tries again after 503', async () => {
    const status = (code, body) => (response) => void response.writeHead(code).end(body);
    expect(await worker.run('r1', [status(402, '{"error":{"message":"Pay up."}}')])).toBe('Failed');
    expect(transcript('r1').at(-1)).toMatchObject({ kind: 'end', reason: 'error', text: 'Pay up.' });
    expect(await worker.run('r2', [status(200, 'data: {oops\n\n')])).toBe('Failed');
    expect(worker.modelRequests()).toHaveLength(2);
    expect(await worker.run('r3', [status(503, ''), 'Back.'])).toBe('Succeeded');
  });

  test("cuts a peer's result that would fill the context window, and says so", async () => {
    worker.routes['POST /tools/call'] = () => ({ content: [{ type: 'text', text: 'x'.repeat(1_000_000) }] });
    expect(await worker.run('r1', [{ tool: 'mcp__mail__list' }], offering('mail.list'))).toBe('Succeeded');
    expect(worker.toolResults()).toEqual([expect.stringMatching(/^x{32768}\n\[967232 more characters/)]);
  });

  test('summarises a long run before it outgrows the context window', async () => {
    worker.routes['POST /tools/call'] = () => ({ content: [{ type: 'text', text: 'word '.repeat(6000) }] });
    const compactions = () =>
      worker.modelRequests().filter(({ messages }) => /compaction engine/.test(messages.at(-1).content));
    const next = () => (compactions().length > 0 ? 'A summary.' : { tool: 'mcp__mail__list' });
    expect(await worker.run('r1', Array(12).fill(next), offering('mail.list'))).toBe('Succeeded');
    expect(compactions()).not.toHaveLength(0);
    expect(JSON.stringify(worker.modelRequests().at(-1))).toContain('A summary.');
  });

  test("shows the model a tool's patterns in words, and keeps a field of that name", async () => {
    const properties = { to: { type: 'string', description: 'Who.', pattern: '\\d' }, pattern: { type: 'string' } };
    const tools = { tools: [{ name: 'mail.find', inputSchema: { type: 'object', properties } }], hidden: [] };
    await worker.run('r1', [], { tools });
    const shown = worker.modelRequests()[0].tools.find((tool) => tool.function.name === 'mcp__mail__find');
    expect(shown.function.parameters.properties).toEqual({
      to: { type: 'string', description: 'Who. Must match \\d' },
      pattern: { type: 'string' },
    });
  });

  test('leaves room in the window for the longest reply, as vLLM demands', async () => {
    const saved = { ...model };
    model.maxOutputTokens = model.contextWindow;
    const roomy = new TestWorker(bundles, folder, 'other');
    roomy.routes['POST /tools/call'] = () => ({ content: [{ type: 'text', text: 'word '.repeat(2000) }] });
    const isSummary = ({ messages }) => /compaction engine/.test(messages.at(-1).content);
    const next = () => (roomy.modelRequests().some(isSummary) ? 'A summary.' : { tool: 'mcp__mail__list' });
    await roomy.run('r1', Array(20).fill(next), offering('mail.list')).finally(() => roomy.stop());
    Object.assign(model, saved);
    const tokensOf = ({ messages, max_tokens }) => JSON.stringify(messages).length / 4 + max_tokens;
    expect(roomy.modelRequests().some(isSummary)).toBe(true);
    expect(Math.max(...roomy.modelRequests().map(tokensOf))).toBeLessThan(model.contextWindow);
  });

  test('a run id that was used before fails, and leaves the first log as it was', async () => {
    await worker.run('r1', []);
    const log = folder.log(agent, 'r1');
    const second = new TestWorker(bundles, folder, agent);
    expect(await second.run('r1', []).finally(() => second.stop())).toBe('Failed');
    expect(folder.log(agent, 'r1')).toBe(log);
  });

  test('two workers from one snapshot share no random numbers', async () => {
    const second = new TestWorker(bundles, folder, 'other');
    await Promise.all([worker.run('r1', []), second.run('r2', []).finally(() => second.stop())]);
    const [ours, theirs] = [folder.log(agent, 'r1'), folder.log('other', 'r2')].map((log) =>
      log.match(/"id":"[\w-]{36}"/g),
    );
    expect(ours.filter((id) => theirs.includes(id))).toEqual([]);
  });

  test('exits when the gateway goes', async () => {
    await worker.message(({ type }) => type === 'ready');
    worker.process.disconnect();
    expect(await once(worker.process, 'exit')).toEqual([0, null]);
  });
});
