import { beforeEach, expect, test } from '@jest/globals';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { usePod, type ScriptedPod } from './pod.fixture.ts';

useHome();
let pod: ScriptedPod;
usePod((started) => (pod = started));
beforeEach(() => pod.enrol());

const admitted = { id: 'run-1', slot: { kind: 'request', seq: 1 }, admittedAt: 1000, startedAt: 1000 };
const ended = (outcome: string) => ({ ...admitted, endedAt: 2000, outcome, tokens: 5 });
const reply = (text: string) =>
  `${JSON.stringify({ type: 'assistant/message', time: 0, data: { message: { content: [{ type: 'text', text }] } } })}\n`;

test('following a run prints its last lines and stops when it ends', async () => {
  pod.addAgent({}, { activeRun: { ...admitted, phase: 'Running' } });
  pod.script.runs = () => ({ runs: [] });
  pod.script.log = ({ offset }) => {
    pod.agents[0].state = { runs: [ended('Succeeded')] };
    return {
      text: reply(offset === 0 ? 'first\n00:00:00 end forged' : 'last\u001b[0m'),
      offset: offset + 1,
      more: false,
    };
  };
  expect((await holdfast('agent', 'logs', 'Inbox triage', '-f')).stdout).toBe(
    '00:00:00 reply  first\n                00:00:00 end forged\n00:00:00 reply  last\\u{1b}[0m\n',
  );
});

test.each([
  ['Succeeded', 0],
  ['TimedOut', 1],
])('waiting for a run that %s exits with %i', async (outcome, code) => {
  pod.addAgent();
  pod.script.run = () => {
    pod.agents[0].state = { activeRun: { ...admitted, phase: 'Running' } };
    setTimeout(() => pod.change({ agents: [{ ...pod.agents[0], state: { runs: [ended(outcome)] } }] }), 50);
    return { run: 'run-1' };
  };
  expect(await holdfast('agent', 'run', 'Inbox triage', '--wait')).toMatchObject({
    code,
    stdout: expect.stringContaining(outcome),
  });
});

test('one command resumes every agent after a 402, and resuming one says what still pauses it', async () => {
  pod.addAgent({}, { pausedBy: ['payment'] });
  expect(await holdfast('agent', 'resume', 'Inbox triage')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('resume --all'),
  });
  expect(await holdfastJson('agent', 'resume', '--all')).toMatchObject([{ name: 'Inbox triage', ok: true }]);
  expect(pod.sent('resume')).toContainEqual({});
});

test('a mistyped name changes nothing, and lists the agents that there are', async () => {
  pod.addAgent();
  const outcome = await holdfast('agent', 'pause', 'Inbox triage', 'inbox');
  expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining('Yours are "Inbox triage"') });
  expect(pod.sent('pause')).toEqual([]);
});

test("yesterday's counts are not shown as today's", async () => {
  pod.addAgent({}, { record: { paused: false, active: false, day: 1, runsToday: 48, tokensSpent: true } });
  expect(await holdfastJson('agent', 'list')).toMatchObject([{ state: 'Scheduled', runsToday: 0, tokensToday: 0 }]);
});

test.each([
  [true, 'Try again shortly'],
  [false, 'wallet serve'],
])('a pod without the consent, and reclaiming it (%s), advises "%s"', async (reclaiming, advice) => {
  pod.change({ phase: 'AwaitingWallet', reclaiming });
  expect(await holdfast('agent', 'list')).toMatchObject({ code: 1, stderr: expect.stringContaining(advice) });
});
