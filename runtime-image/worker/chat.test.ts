import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { runLog } from '../../gateway/api/folder-layout.ts';
import { builtInTools } from '../../gateway/api/worker.ts';
import { chromiumPath, openInterface } from './browser.fixture.ts';
import { callInterface } from './gateway.fixture.ts';
import { buildWorkers, canSandbox, eventually, Folder, skill, TestWorker } from './worker.fixture.ts';

const agent = 'Inbox triage';
const bash = (command) => ({ tool: 'bash', args: { command, description: 'Run it' } });

(canSandbox ? describe : describe.skip)('a chat worker (needs bubblewrap and ripgrep)', () => {
  let bundles, folder, chat, routine;

  const show = (running = [], agents = [agent]) => chat.send({ type: 'workspaces', agents, running });

  async function startChat() {
    chat = new TestWorker(bundles, folder);
    show();
    await chat.message(({ type }) => type === 'ready');
  }

  const call = (method, payload?) => callInterface(connect(chat.interfaceSocket), method, payload);
  const workspaces = async () => (await call('workspace.list')).items;
  const prompt = (sessionId, text) =>
    call('session.prompt', { sessionId, mode: 'queue', content: [{ type: 'text', text }] });

  async function converse(replies, title = 'Chat') {
    const { workspaceId } = (await workspaces()).find((workspace) => workspace.title === title);
    const { sessionId } = await call('session.create', { workspaceId });
    Object.assign(chat, { replies, messages: [] });
    await prompt(sessionId, 'Hello there');
    await chat.message(({ busy }) => busy === false);
    return sessionId;
  }

  beforeAll(() => void (bundles = buildWorkers()));
  afterAll(() => bundles.remove());
  beforeEach(() => {
    folder = new Folder(agent);
    routine = new TestWorker(bundles, folder, agent);
    return startChat();
  });
  afterEach(async () => {
    await Promise.all([chat.stop(), routine.stop()]);
    folder.remove();
  });

  test("has a shell, the peers' tools of the moment, and says when it is busy", async () => {
    chat.routes['GET /tools'] = () => ({ tools: [{ name: 'mail.list', inputSchema: { type: 'object' } }], hidden: [] });
    await converse([bash('pwd')]);
    const shown = chat.modelRequests()[0].tools.map((tool) => tool.function.name);
    expect(shown).toEqual([...builtInTools.chat, 'mcp__mail__list'].sort());
    expect(chat.toolResults()).toEqual(['/folder\n']);
    expect(chat.messages).toEqual([true, false].map((busy) => ({ type: 'activity', busy })));
  });

  test("speaks as the agent in its workspace, and shows a skill's edit in the next session", async () => {
    for (const body of ['The old way.', 'The new way.']) {
      folder.write(`skills/${body.slice(4, 7)}/SKILL.md`, skill(body.slice(4, 7), body));
      await converse([{ tool: 'skill', args: { name: body.slice(4, 7) } }], agent);
      expect(chat.toolResults()).toEqual([expect.stringContaining(body)]);
    }
    expect(chat.modelRequests()[0].messages[0].content).toContain(`You are ${agent}.`);
  });

  test('passes agents operations to the gateway, and tells the model what to put right', async () => {
    chat.routes['POST /agents'] = ({ operation }) =>
      operation === 'list' ? { ok: true, result: { agents: [agent] } } : { ok: false, problem: 'agent.yaml:2: no.' };
    const proposal = { operation: 'propose', name: 'News', files: { 'agent.md': 'Read the news.' } };
    await converse(
      [{ operation: 'list' }, proposal, { operation: 'remove' }].map((args) => ({ tool: 'agents', args })),
    );
    expect(chat.bodies('POST /agents')).toEqual([{ operation: 'list' }, { ...proposal, kind: 'agent' }]);
    expect(chat.toolResults()).toEqual([
      expect.stringContaining(agent),
      'Error: agent.yaml:2: no.',
      expect.stringMatching(/^Error: [^]*name/),
    ]);
  });

  test('sends a write to a definition or a skill to the agents tool', async () => {
    const paths = [
      `agents/${agent}/agent.yaml`,
      'agents/New/agent.md',
      'skills/x/SKILL.md',
      'x',
      `agents/${agent}/state/x`,
      'files/x',
    ];
    await converse(paths.map((file_path) => ({ tool: 'write', args: { file_path, content: 'x' } })));
    expect(chat.toolResults()).toEqual([
      ...Array(3).fill(expect.stringContaining('with the agents tool')),
      expect.stringContaining('Keep files under /folder/files'),
      ...Array(2).fill(expect.stringContaining('Created file')),
    ]);
  });

  test('holds a subagent to policy and scanning, and waits while the holder is asked', async () => {
    const approval = Promise.withResolvers();
    chat.routes['POST /policy/check'] = ({ args }) => {
      if (args.command === 'touch files/denied') return { allow: false, reason: 'Not that.' };
      return args.command ? approval.promise : { allow: true };
    };
    chat.routes['POST /policy/scan'] = ({ texts }) => ({ texts: texts.map((text) => text.replace('42', '[gone]')) });
    const delegate = { tool: 'subagent', args: { description: 'Work', prompt: 'Do it.' } };
    const conversation = converse([
      delegate,
      bash('touch files/denied'),
      bash('touch files/asked; echo $((6*7))'),
      'Child done.',
    ]);

    await eventually(() => chat.bodies('POST /policy/check').length === 3);
    expect(existsSync(join(folder.path, 'files/asked'))).toBe(false);
    approval.resolve({ allow: true });
    await conversation;
    const childResults = chat.modelRequests()[3].messages.filter(({ role }) => role === 'tool');
    expect(childResults.map(({ content }) => content)).toEqual(['Error: Not that.', '[gone]\n']);
    expect(['denied', 'asked'].filter((file) => existsSync(join(folder.path, 'files', file)))).toEqual(['asked']);
  });

  test('follows agents as they come and go', async () => {
    folder.addAgent('News');
    show([], ['News']);
    await eventually(async () => (await workspaces()).map(({ title }) => title).join() === 'Chat,News');
    expect(await workspaces()).toMatchObject([{ path: '/folder' }, { path: '/folder/agents/News' }]);
  });

  test('lists and finds earlier runs and conversations after a restart, whatever else is damaged', async () => {
    await routine.run('r1', ['The invoice is overdue.'], { title: 'Monday' });
    const sessionId = await converse([]);
    await eventually(() => folder.read(`sessions/chat/${sessionId}/session.jsonl`).includes('turn/end'));
    folder.write(runLog(agent, 'garbage'), 'not json\n');
    folder.write(runLog(agent, 'misplaced'), folder.log(agent, 'r1'));
    await routine.run('r2', ['Another invoice.'], { title: 'Tuesday' });
    folder.write(runLog(agent, 'r2'), folder.log(agent, 'r2').replace('"turn/start"', 'broken'));
    await chat.stop();
    await startChat();

    const titles = (await call('session.list')).items.map((item) => item.projections.values.title);
    expect(titles).toEqual(['Tuesday', 'Hello there', 'Monday']);
    expect((await workspaces()).map(({ sessionIds }) => sessionIds)).toEqual([[sessionId], ['r2', 'r1']]);
    expect((await call('session.search', { query: 'invoice' })).items).toMatchObject([{ sessionId: 'r1' }]);
  });

  test('never writes to the log of a run that is still going', async () => {
    const reply = Promise.withResolvers();
    show(['r1']);
    const outcome = routine.run('r1', [() => reply.promise]);
    await eventually(async () => (await call('session.list')).items.some(({ running }) => running));
    await expect(prompt('r1', 'Hurry')).rejects.toThrow('still going');
    expect(JSON.stringify(await call('session.history', { sessionId: 'r1' }))).not.toContain('turn/end');
    reply.resolve('Finished.');
    expect(await outcome).toBe('Succeeded');
    expect(folder.log(agent, 'r1')).not.toMatch(/Hurry|interrupted/);
  });

  (chromiumPath ? test : test.skip)('serves a conversation and a live run to a browser (needs chromium)', async () => {
    const { page, refused, close } = await openInterface(chat.interfaceSocket);
    async function say(text, replies) {
      chat.replies = replies;
      await page.getByPlaceholder(/Describe a job|Message the agent/).fill(text);
      await page.keyboard.press('Enter');
    }
    try {
      const questions = [{ id: 'when', question: 'How often?', options: [{ label: 'Daily' }, { label: 'Hourly' }] }];
      const blocked = page.waitForEvent('requestfailed', (request) => request.url().includes('pixel.png'));
      const image = `![](http://localhost:${new URL(page.url()).port}/pixel.png)`;
      await say('Triage my inbox', [{ tool: 'ask_user_question', args: { questions } }, `All set. ${image}`]);
      await page.getByRole('radio', { name: 'Daily' }).click();
      await page.getByRole('button', { name: 'Submit' }).click();
      await page.getByText('All set.').waitFor();
      expect(chat.toolResults()).toEqual([expect.stringContaining('Daily')]);
      expect((await blocked).failure().errorText).toBe('csp');

      const report = { tool: 'write', args: { file_path: 'runs/report.html', content: '<b>Report</b>' } };
      const reply = Promise.withResolvers();
      show(['r1']);
      const outcome = routine.run('r1', [report, () => reply.promise], { title: 'Morning run' });
      await page.getByRole('treeitem', { name: agent }).click();
      await page.getByRole('treeitem', { name: 'Running Morning run' }).click();
      await page.getByText('Begin.').waitFor();
      reply.resolve('Two mails need you.');
      await outcome;
      show();
      await page.getByText('Two mails need you.').waitFor();
      await page.getByRole('button', { name: 'Send message' }).waitFor();
      await say('Which two?', ['The invoices.']);
      await page.getByText('The invoices.').waitFor();

      const opened = page.context().waitForEvent('page');
      await page.getByRole('button', { name: 'runs/report.html', exact: true }).click();
      await (await opened).getByText('<b>Report</b>').waitFor();
      for (const path of ['/proc/self/environ', '/folder/../proc/self/environ', '/folder/agents']) {
        expect((await page.request.get(new URL(`/file?path=${path}`, page.url()).href)).status()).toBe(404);
      }

      expect(JSON.stringify(chat.modelRequests().at(-1))).toContain('Two mails need you.');
      expect(refused.filter((request) => !/settings\.describe|favicon\.ico/.test(request))).toEqual([]);
    } finally {
      await close();
    }
  });
});
