// Both workers as a pod runs them: in the gateway's own sandbox, as the holder, on a sealed folder.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Sandboxes } from '../../gateway/sandbox/sandboxes.ts';
import { startWorker } from '../../gateway/sandbox/worker.ts';
import { describeMounted, enrol, MEBIBYTE, TestDisk } from '../../gateway/volume/volume.fixture.ts';
import { callInterface, model, StandInGateway } from './gateway.fixture.ts';
import { buildWorkers, eventually, skill } from './worker.fixture.ts';

const agent = 'Inbox triage';
const agents = { [agent]: { 'agent.md': 'Triage.', '.agents/skills/own/SKILL.md': skill('own', 'My own way.') } };

describeMounted('in the real sandbox', () => {
  let bundles, disk, sandboxes, folder;

  async function start(kind, replies) {
    const gateway = Object.assign(new StandInGateway(), { replies });
    const messages = [];
    const worker = await startWorker({
      ...{ sandboxes, folder, kind, agents, skills: {}, memoryBytes: 256 * MEBIBYTE },
      onRequest: (request, response) => void gateway.serve(request, response),
      onMessage: (message) => messages.push(message),
    });
    worker.send({ type: 'configure', model, agent: kind === 'routine' ? agent : undefined });
    return { gateway, worker, message: (matches) => eventually(() => messages.find(matches)) };
  }

  beforeAll(async () => {
    bundles = buildWorkers();
    disk = new TestDisk();
    const volume = await disk.mount();
    sandboxes = await Sandboxes.prepare({ volume, workerDirectory: bundles.directory, folderProgram: '' });
    ({ folder } = await enrol(volume));
  });
  afterAll(async () => {
    await sandboxes.close();
    await disk[Symbol.asyncDispose]();
    bundles.remove();
  });

  test("a run's work shows in chat, whose shell has no network and cannot change a definition", async () => {
    const routine = await start('routine', [
      { tool: 'skill', args: { name: 'own' } },
      { tool: 'write', args: { file_path: 'runs/today/report.md', content: 'Two mails.' } },
      { tool: 'grep', args: { pattern: 'mails' } },
    ]);
    const tools = { tools: [], hidden: [] };
    routine.worker.send({ type: 'run', runId: 'r1', title: 'First', prompt: 'Go.', instructions: 'Triage.', tools });
    expect(await routine.message(({ type }) => type === 'ended')).toMatchObject({ outcome: 'Succeeded' });
    await routine.worker.stop();
    expect(routine.gateway.toolResults()).toEqual(
      ['My own way.', 'Created file', 'Two mails.'].map((text) => expect.stringContaining(text)),
    );

    const commands = [
      'cat runs/today/report.md',
      'echo x >>agent.md',
      'tail -n +3 /proc/net/dev | cut -d: -f1 | xargs',
    ];
    const chat = await start(
      'chat',
      commands.map((command) => ({ tool: 'bash', args: { command, description: 'Run' } })),
    );
    chat.worker.send({ type: 'workspaces', agents: [agent], running: [] });
    await chat.message(({ type }) => type === 'ready');
    const content = [{ type: 'text', text: 'What did you find?' }];
    await callInterface(await chat.worker.connectUi(), 'session.prompt', { sessionId: 'r1', mode: 'queue', content });
    await chat.message(({ busy }) => busy === false);
    await chat.worker.stop();
    expect(chat.gateway.toolResults().slice(3)).toEqual([
      'Two mails.',
      expect.stringMatching(/Read-only file system|Permission denied/),
      'lo\n',
    ]);
  });
});
