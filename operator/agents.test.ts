import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { agentIdOf } from '../gateway/api/ids.ts';
import {
  canScriptPods,
  conditionOf,
  startRig,
  until,
  type Rig,
  type Running,
  type Space,
} from './testing/rig.fixture.ts';
import { newAgent } from './testing/scripted-pod.fixture.ts';

(canScriptPods ? describe : describe.skip)('Agents (needs Linux)', () => {
  let rig: Rig;
  let operator: Running;
  let team: Space;
  let alice: string;
  const runsOf = (name: string) => team.script.admitted.filter(({ agent }) => agent === agentIdOf(name));
  const writes = () => operator.metric(/^rest_client_requests_total.*method="(PATCH|POST|DELETE)"/);

  beforeAll(async () => {
    rig = await startRig();
    operator = await rig.operator();
    team = await rig.space('team');
    await team.harness();
    await team.reaches('harnesses', 'main', 'Ready');
    alice = await team.holder('alice');
  }, 180_000);
  afterAll(() => rig.stop());

  test('a signed Agent runs at once, says when it runs next, and keeps its spec as written', async () => {
    const created = await team.agent('quarterly', 'alice', { trigger: { every: '2160h' } });
    const { spec, metadata, status } = await team.reaches('agents', 'quarterly', ({ lastRuns }) => lastRuns);
    expect(status).toMatchObject({
      state: 'Scheduled',
      trigger: 'every 90d',
      runsToday: 1,
      lastRuns: [{ outcome: 'Succeeded' }],
    });
    expect(status.acceptedDigest).toBe(status.desiredDigest);
    expect(Date.parse(status.nextRunTime) - Date.parse(status.schedule.since)).toBe(2160 * 3_600_000);
    expect([spec, metadata.generation, metadata.finalizers]).toEqual([created.spec, 1, undefined]);
    // That wait is longer than one of Node's timers can be.
    expect(team.script.commands.filter(({ type }) => type === 'startRun')).toHaveLength(1);
  });

  test('an unsigned Agent waits without failing a rollout, and a bad signature stalls', async () => {
    await team.agent('unsigned', 'alice', { trigger: { every: '1h' }, signature: '' });
    await team.agent('forged', 'alice', { trigger: { every: '1h' }, signature: 'bad' });
    const unsigned = await team.reaches('agents', 'unsigned', 'Unsigned');
    expect(['Ready', 'Accepted', 'Stalled'].map((type) => conditionOf(unsigned, type)?.status)).toEqual([
      'True',
      'False',
      undefined,
    ]);
    expect(conditionOf(await team.reaches('agents', 'forged', 'BadSignature'), 'Stalled').status).toBe('True');
    expect([...runsOf('unsigned'), ...runsOf('forged')]).toEqual([]);
    await until('a warning', async () =>
      (await team.list('events')).some(({ type, reason }) => type === 'Warning' && reason === 'BadSignature'),
    );
  });

  test('a schedule that never fires stalls its own Agent and no other', async () => {
    await team.agent('never', 'alice', { trigger: { at: '0 0 31 4 *' } });
    await team.agent('daily', 'alice', { trigger: { every: '1d' } });
    expect(conditionOf(await team.reaches('agents', 'never', 'InvalidSpec'), 'Stalled').message).toContain(
      'spec.trigger.at',
    );
    await team.reaches('agents', 'daily', ({ runsToday }) => runsToday === 1);
  });

  test('a newer Agent cannot take the name of an older one, and inherits it when that goes', async () => {
    await team.agent('a-first', 'alice', { name: 'Twin' });
    await team.agent('b-second', 'alice', { name: 'Twin', instructions: 'Other work.' });
    await team.reaches('agents', 'b-second', 'NameTaken');
    await team.remove('agents', 'a-first');
    await team.reaches(
      'agents',
      'b-second',
      ({ state, acceptedDigest, desiredDigest }) => state === 'Manual' && acceptedDigest === desiredDigest,
    );
  });

  test('a pause by annotation or by the Holder stops runs, and deleting the Agent withdraws it', async () => {
    await team.agent('busy', 'alice', { trigger: { every: '1s' } });
    await team.annotate('agents', 'busy', 'paused', 'true');
    await team.reaches('agents', 'busy', 'Paused');
    await team.patch('holders', 'alice', { spec: { paused: true } });
    await team.reaches('holders', 'alice', 'Paused');
    const before = runsOf('busy').length;
    await team.annotate('agents', 'busy', 'paused', null);
    await team.reaches('agents', 'busy', 'HolderPaused');
    await sleep(1500);
    expect(runsOf('busy')).toHaveLength(before);

    await team.patch('holders', 'alice', { spec: { paused: false } });
    await until('two more runs', () => runsOf('busy').length >= before + 2);
    await team.remove('agents', 'busy');
    await until('the withdrawal', () =>
      team.script.commands.some(({ type, agent }) => type === 'withdrawAgent' && agent === agentIdOf('busy')),
    );
  });

  test('each request starts one run, a cancel ends only the run of its time, and both are echoed', async () => {
    team.script.holdRuns = true;
    await team.agent('asked', 'alice', { runOnRequest: true });
    await team.annotate('agents', 'asked', 'run-requested-at', 'one');
    await team.reaches(
      'agents',
      'asked',
      ({ state, lastHandledRunRequest }) => state === 'Running' && lastHandledRunRequest === 'one',
    );
    await team.annotate('agents', 'asked', 'cancel-requested-at', 'now');
    await team.reaches(
      'agents',
      'asked',
      ({ lastRuns, lastHandledCancelRequest }) =>
        lastRuns?.[0].outcome === 'Cancelled' && lastHandledCancelRequest === 'now',
    );
    await team.annotate('agents', 'asked', 'run-requested-at', 'two');
    await team.reaches('agents', 'asked', ({ state, runsToday }) => state === 'Running' && runsToday === 2);
    team.script.holdRuns = false;
    team.script.homeOf(alice).endRuns(alice);
    await team.reaches('agents', 'asked', ({ lastRuns }) => lastRuns[0].outcome === 'Succeeded');
    expect(runsOf('asked')).toHaveLength(2);
  });

  test('a request that the definition does not allow is reported and starts nothing', async () => {
    await team.agent('unasked', 'alice');
    await team.annotate('agents', 'unasked', 'run-requested-at', 'one');
    await until('the event', async () =>
      (await team.list('events')).some(({ reason }) => reason === 'RequestNotAllowed'),
    );
    expect(runsOf('unasked')).toEqual([]);
  });

  test('a spent cap shows its reset time, stays Ready, and survives a wiped status', async () => {
    await team.agent('capped', 'alice', { trigger: { every: '1s' }, limits: { runsPerDay: 1 } });
    const capped = await team.reaches('agents', 'capped', 'RunCapReached');
    expect(capped.status.nextRunTime).toMatch(/T00:00:00Z$/);
    expect([conditionOf(capped, 'Ready').status, conditionOf(capped, 'Capped').status]).toEqual(['True', 'True']);
    await team.patch('agents', 'capped/status', { status: null });
    expect((await team.reaches('agents', 'capped', 'RunCapReached')).status.runsToday).toBe(1);
  });

  test.each([
    ['payment', 'PaymentRequired', 'resume'],
    ['ledger', 'LedgerFull', 'shipped'],
  ])('a pause for %s is announced once, says how it ends, and fails no rollout', async (name, reason, remedy) => {
    await team.agent(name, 'alice');
    await team.reaches('agents', name, 'Manual');
    const change = (fields: object) =>
      team.script.homeOf(alice).edit(alice, ({ agents }) => Object.assign(agents.get(agentIdOf(name)), fields));
    const announced = async () => (await team.list('events')).filter((event) => event.reason === reason);
    change({ pausedBy: [name] });
    const paused = await team.reaches('agents', name, reason);
    expect(conditionOf(paused, 'Ready').status).toBe('True');
    expect(conditionOf(paused, 'Paused').message).toContain(remedy);
    change({ skippedSlots: 3 });
    await team.reaches('agents', name, ({ skippedSlots }) => skippedSlots === 3);
    await until('the event', async () => (await announced()).length);
    expect(await announced()).toHaveLength(1);
  });

  test('an operator with no ledger sink tells its pods so', () => {
    expect(team.script.commands.find(({ type }) => type === 'setLedgerSink')).toMatchObject({ present: false });
  });

  test('however often an Agent has run, its status holds ten runs and stays small', async () => {
    await team.agent('veteran', 'alice');
    await team.reaches('agents', 'veteran', 'Manual');
    const times = { admittedAt: Date.now(), startedAt: Date.now(), endedAt: Date.now() };
    const run = { id: '20270102-090000-abcdef', slot: { kind: 'request', seq: 0 }, ...times, outcome: 'Succeeded' };
    const runs = Array(50).fill({ ...run, tokens: 9000 });
    team.script.homeOf(alice).edit(alice, ({ agents }) => (agents.get(agentIdOf('veteran')).runs = runs));
    const { status } = await team.reaches('agents', 'veteran', ({ lastRuns }) => lastRuns);
    expect(status.lastRuns).toHaveLength(10);
    expect(JSON.stringify(status).length).toBeLessThan(4096);
  });

  test('a private agent is mirrored with nothing but its trigger, for as long as it exists', async () => {
    const id = 'f'.repeat(20);
    const edit = (trigger?: object) =>
      team.script.homeOf(alice).edit(alice, ({ agents }) => {
        const schedule = trigger && { trigger, since: Date.now(), debounceMs: 0, minIntervalMs: 0, runsPerDay: 9 };
        agents.set(id, newAgent(id, { private: true, schedule }));
      });
    edit({ kind: 'every', ms: 5_400_000 });
    const { spec } = await team.reaches('agents', `private-${id}`, ({ lastRuns }) => lastRuns);
    expect([spec.trigger, spec.instructions, spec.name]).toEqual([{ every: '1h30m' }, undefined, undefined]);
    edit({ kind: 'at', cron: '0 17 * * FRI', timeZone: 'Europe/Paris' });
    await team.reaches(
      'agents',
      `private-${id}`,
      (_, { spec }) => spec.trigger.timeZone === 'Europe/Paris' && !spec.trigger.every,
    );
    edit();
    await until('the mirror to go', async () => !(await team.get('agents', `private-${id}`)));
  });

  test('settled objects cause no write and no event, even under a new leader', async () => {
    await until('quiet', async () => (await writes()) === (await sleep(1000).then(writes)));
    await operator.kill('SIGTERM');
    const told = team.script.commands.length;
    operator = await rig.operator();
    await until(
      'the new leader to look at everything',
      async () => (await operator.metric(/^holdfast_harness_serving_pods/)) === 2,
    );
    await sleep(2000);
    expect(await writes()).toBe(0);
    expect(new Set(team.script.commands.slice(told).map(({ type }) => type))).toEqual(
      new Set(['setSiblings', 'setMaxWorkers', 'setLedgerSink']),
    );
    expect(operator.log).not.toContain('"level":"error"');
  });

  test('two leaders at once, one of them killed, leave no slot unaccounted for', async () => {
    await team.agent('contested', 'alice', { trigger: { every: '1s' } });
    await rig.plane.kubectl.run(
      'create',
      'rolebinding',
      'any-lease',
      '-n',
      'system',
      '--clusterrole=cluster-admin',
      '--serviceaccount=system:holdfast-operator',
    );
    await rig.operator('--lease-name=rival');
    const both = runsOf('contested').length + 3;
    await until('runs under both', () => runsOf('contested').length >= both);
    await operator.kill();
    const { status } = await team.reaches('agents', 'contested', ({ admittedSlots }) => admittedSlots >= both + 2);
    const slots = (Date.parse(status.lastRuns[0].dueAt) - Date.parse(status.schedule.since)) / 1000 + 1;
    expect(status.admittedSlots + status.skippedSlots).toBe(slots);
  });
});
