import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { script } from '../e2e/services/script.ts';
import { agentIdOf } from './api/ids.ts';
import { eventually, TestHarness, type TestHolder } from './gateway.fixture.ts';
import { CommitFailed } from './record/errors.ts';
import { Journal } from './record/journal.ts';
import { LedgerStore } from './record/ledger-store.ts';
import { WorkerScope } from './runs/worker-scope.ts';
import { damageLargeFile, describeMounted } from './volume/volume.fixture.ts';

const agent = agentIdOf('Triage');
const quick = script({ say: 'Done.' });

describeMounted('runs', () => {
  let harness: TestHarness;
  beforeAll(async () => void (harness = await TestHarness.start({ limits: { runTimeout: '6s' } })));
  afterEach(() => harness.peers.model.clearFaults());
  afterAll(() => harness.close());

  const phaseIs = (holder: TestHolder, phase: string) =>
    eventually(async () => (await holder.agent())!.activeRun?.phase === phase);

  test('a slot starts one run, however often and early it is asked for', async () => {
    const alice = await harness.enrol();
    const { schedule } = await alice.declare({ prompt: quick, trigger: { every: '1h' } });
    const start = (slot: any) => ({ type: 'startRun', holder: alice.holder, agent, slot }) as const;
    const first = start({ kind: 'timer', due: schedule!.since });
    expect((await alice.pod.send(first, first, first)).sort()).toEqual(['SlotRefused', 'SlotRefused', undefined]);
    await alice.ended();

    const extra = [
      { kind: 'timer', due: schedule!.since + 3_600_000 },
      { kind: 'timer', due: schedule!.since + 1 },
      { kind: 'request', seq: 0 },
      { kind: 'feed', seq: 0 },
    ];
    expect(new Set(await alice.pod.send(first, ...extra.map(start)))).toEqual(new Set(['SlotRefused']));
    expect(await alice.pod.send({ type: 'requestRun', holder: alice.holder, agent, token: 'now' })).toEqual([
      'RequestNotAllowed',
    ]);
    expect((await alice.agent())!.record.request).toBeUndefined();
    expect(alice.requestsTo('model')).toHaveLength(1);
  });

  test("a peer's verdict is in the pod's events under the peer's name", async () => {
    const [pod] = harness.pods;
    const details = async () => (await pod.control.call('diagnose', {})).events.map(({ detail }) => detail);
    await eventually(async () => (await details()).includes('Attested (mail)'));
    expect(await details()).not.toContain('Attested');
  });

  test('no slot is admitted while the volume refuses the record, and one is once it has room', async () => {
    const alice = await harness.enrol();
    const { schedule } = await alice.declare({ prompt: quick, trigger: { every: '1h' } });
    const start = {
      type: 'startRun',
      holder: alice.holder,
      agent,
      slot: { kind: 'timer', due: schedule!.since },
    } as const;
    const append = jest.spyOn(Journal.prototype, 'append').mockRejectedValue(new Error('ENOSPC'));
    try {
      await expect(alice.wallet.call('resume', {})).rejects.toMatchObject({ reason: 'CommitFailed' });
      expect(await alice.pod.send(start)).toEqual(['InternalError']);
      expect(await alice.agent()).toMatchObject({ admittedSlots: 0, runs: [] });
    } finally {
      append.mockRestore();
    }
    expect(await alice.pod.send(start)).toEqual([undefined]);
    expect(await alice.ended()).toMatchObject({ outcome: 'Succeeded' });
  });

  test('each token of the cluster asks for one run', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick, runOnRequest: true });
    const request = { type: 'requestRun', holder: alice.holder, agent, token: 'first' } as const;
    await alice.pod.send(request);
    await alice.dispatch();
    await alice.pod.send(request);
    expect(await alice.ended()).toMatchObject({ outcome: 'Succeeded', slot: { kind: 'request' } });
    expect((await alice.agent())!.record.request).toBeUndefined();
  });

  test('the cap and the anchor survive re-creating the Agent, and a restart', async () => {
    const alice = await harness.enrol();
    const offer = await alice.signed({ prompt: quick, trigger: { every: '1s' }, limits: { runsPerDay: 2 } });
    const { schedule } = await alice.offer(offer);
    await alice.dispatch();
    await alice.ended();
    await alice.run();
    await alice.pod.send({ type: 'withdrawAgent', holder: alice.holder, agent });
    await alice.pod.stop();
    await alice.pod.start();
    await alice.place({ limits: { runsPerDay: 100 } });
    await alice.consent();
    expect(await alice.offer(offer)).toMatchObject({
      schedule: { since: schedule!.since, runsPerDay: 2 },
      record: { runsToday: 2 },
    });
    expect(await alice.wallet.call('run', { name: 'Triage' })).toEqual({ blocked: 'RunCapReached' });
  });

  test('a run that spends its tokens is stopped, and the next is blocked', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: script({ tool: 'mail.list' }, { tool: 'mail.list' }), limits: { tokensPerDay: 10 } });
    expect(await alice.run()).toMatchObject({ outcome: 'Failed', reason: 'TokenCapReached' });
    expect(alice.requestsTo('model')).toHaveLength(1);
    expect(await alice.wallet.call('run', { name: 'Triage' })).toEqual({ blocked: 'TokenCapReached' });
  });

  test("a holder's token cap binds all their agents", async () => {
    const alice = await harness.enrol();
    await alice.place({ limits: { tokensPerDay: 10 } });
    await alice.declare({ prompt: quick });
    await alice.declare({ name: 'Other', prompt: quick });
    await alice.run();
    expect((await alice.agent('Other'))!.record.tokensSpent).toBe(true);
  });

  test('a model that hangs ends in a timeout, and a cancel ends a run at once', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    harness.peers.model.inject({ kind: 'hang', holder: alice.holder });
    expect(await alice.run()).toMatchObject({ outcome: 'TimedOut' });

    const { run } = await alice.wallet.call('run', { name: 'Triage' });
    await eventually(() => alice.requestsTo('model').length === 2);
    await alice.pod.send({ type: 'cancelRun', holder: alice.holder, agent, run: run! });
    expect(await alice.ended()).toMatchObject({ id: run, outcome: 'Cancelled' });
  });

  test('a run that a restart cuts short is lost, and is not repeated', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick, trigger: { every: '1h' } });
    harness.peers.model.inject({ kind: 'hang', holder: alice.holder });
    const { slot } = await alice.dispatch();
    await eventually(() => alice.requestsTo('model').length);
    await alice.pod.stop();
    await alice.pod.start();
    await alice.place();
    await alice.consent();
    expect(await alice.ended()).toMatchObject({ outcome: 'Lost', reason: 'PodRestarted' });
    expect(await alice.pod.send({ type: 'startRun', holder: alice.holder, agent, slot })).toEqual(['SlotRefused']);
  });

  test('a file that the model was told is written outlives a loss of power in the middle of the run', async () => {
    const alice = await harness.enrol();
    const write = { tool: 'write', args: { file_path: 'state/note.md', content: 'Remember the milk.' } };
    await alice.declare({ prompt: script(write, { say: 'Done.', delayMs: 5000 }) });
    const image = join(alice.pod.gateway!.pod.services.volume.holderDir(alice.holder), 'folder');
    const copy = join(alice.pod.disk.directory, 'copy');
    await alice.wallet.call('run', { name: 'Triage' });
    await eventually(() => alice.requestsTo('model', 'Created file').length);
    execFileSync('cp', ['--sparse=always', image, copy]);

    await alice.pod.stop();
    await alice.pod.start();
    execFileSync('cp', ['--sparse=always', copy, image]);
    await alice.place();
    await alice.consent();
    expect(await alice.inside.files.read('agents/Triage/state/note.md')).toBe('Remember the milk.');
  });

  test('while the model is down a run waits, and spends no cap', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    await harness.peers.model.close();
    await eventually(async () => !(await alice.pod.gateway!.pod.services.peers.reachable([])));
    await alice.wallet.call('run', { name: 'Triage' });
    const waiting = await eventually(async () =>
      [await alice.agent()].find((state) => state?.activeRun?.phase === 'PeerUnavailable'),
    );
    expect(waiting.record.runsToday).toBe(0);
    await harness.peers.model.listen();
    expect(await alice.ended()).toMatchObject({ outcome: 'Succeeded' });
  });

  test("a 402 pauses all of that holder's agents and says why, until one command resumes them", async () => {
    const [alice, bob] = [await harness.enrol(), await harness.enrol()];
    await alice.declare({ prompt: quick });
    await alice.declare({ name: 'Other', prompt: script({ tool: 'read', args: { file_path: 'runs/paused.md' } }) });
    await bob.declare({ prompt: quick });
    harness.peers.model.inject({ kind: '402', holder: alice.holder, count: 1 });
    expect(await alice.run()).toMatchObject({ outcome: 'Failed', reason: 'PaymentRequired' });
    expect((await alice.agent('Other'))!.pausedBy).toEqual(['payment']);
    expect((await bob.agent())!.pausedBy).toEqual([]);

    const { files } = alice.inside;
    expect(await eventually(() => files.read('agents/Other/runs/paused.md'))).toContain('holdfast agent resume');
    await alice.wallet.call('resume', {});
    expect(await alice.run('Other')).toMatchObject({ outcome: 'Succeeded' });
  });

  test("the cluster cannot lift the holder's pause", async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    await alice.wallet.call('pause', { name: 'Triage' });
    await alice.pod.send({ type: 'pauseAgent', holder: alice.holder, agent, paused: false });
    expect((await alice.agent())!.record.paused).toBe(true);
  });

  test('a run whose worker is killed is lost, and the next slot runs', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick, trigger: { every: '1s' } });
    harness.peers.model.inject({ kind: 'hang', holder: alice.holder, count: 1 });
    await alice.dispatch();
    await eventually(() => alice.requestsTo('model').length);
    await alice.pod.gateway!.pod.services.pool.stopAll(alice.holder);
    expect(await alice.ended()).toMatchObject({ outcome: 'Lost', reason: 'WorkerExited' });
    await alice.dispatch();
    expect(await alice.ended()).toMatchObject({ outcome: 'Succeeded' });
  });

  test('a 402 in chat pauses nothing', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    new WorkerScope(alice.inside, new AbortController().signal).onPaymentRequired();
    expect((await alice.agent())!.pausedBy).toEqual([]);
  });

  test('a cap that is lowered while a run waits binds that run', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    const letGo = alice.pod.gateway!.pod.services.pool.hold();
    await alice.wallet.call('run', { name: 'Triage' });
    await alice.place({ limits: { runsPerDay: 0 } });
    const run = await alice.ended();
    letGo();
    expect([run.reason, run.startedAt]).toEqual(['RunCapReached', undefined]);
  });

  test('a tool that fails one holder keeps their run waiting in one phase, and one that hangs delays no cancel', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    harness.peers.mail.inject({ kind: '429', holder: alice.holder });
    await alice.wallet.call('run', { name: 'Triage' });
    await phaseIs(alice, 'PeerUnavailable');
    const take = jest.spyOn(alice.pod.gateway!.pod.services.pool, 'take');
    harness.peers.mail.clearFaults();
    harness.peers.mail.inject({ kind: 'hang', holder: alice.holder });
    await eventually(() => alice.requestsTo('mail').at(-1)!.fault === 'hang');
    const asked = alice.requestsTo('mail').length;
    await alice.wallet.call('cancel', { name: 'Triage' });
    expect([(await alice.ended()).outcome, take.mock.calls, asked]).toEqual([
      'Cancelled',
      [],
      alice.requestsTo('mail').length,
    ]);
    take.mockRestore();
    harness.peers.mail.clearFaults();
  });

  test('an ending that the record refuses is written when it can be', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    const letGo = alice.pod.gateway!.pod.services.pool.hold();
    const { run } = await alice.wallet.call('run', { name: 'Triage' });
    jest.spyOn(alice.inside.journal.record, 'commit').mockRejectedValueOnce(new CommitFailed('No room.', false));
    await alice.pod.send({ type: 'cancelRun', holder: alice.holder, agent, run: run! });
    expect(await alice.ended()).toMatchObject({ id: run, outcome: 'Cancelled' });
    letGo();
  });

  test('a ledger that waits too long for its sink holds the agents back and says so, until the sink is removed', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: quick });
    const { cursor } = await alice.pod.state();
    const backlog = jest.spyOn(LedgerStore.prototype, 'unshippedBytes', 'get').mockReturnValue(2 ** 30);
    await alice.declare({ name: 'Other' });
    const { agents } = await alice.pod.control.call('changes', { after: cursor, waitSeconds: 0 });
    expect(agents.find(({ id }) => id === agent)!.pausedBy).toEqual(['ledger']);
    await alice.pod.send({ type: 'setLedgerSink', present: false });
    expect(await alice.run()).toMatchObject({ outcome: 'Succeeded' });
    backlog.mockRestore();
  });

  test('a run that reads a file with a changed byte is told so, and gets no part of it', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: script({ tool: 'read', args: { file_path: 'state/note' } }, { say: 'Done.' }) });
    await alice.inside.files.write({ 'agents/Triage/state/note': 'Remembered\n'.repeat(5000) });
    await damageLargeFile(alice.inside.folder, 50_000);
    const transcript = await alice.transcript((await alice.run()).id);
    expect([transcript.includes('EIO'), transcript.includes('Remembered')]).toEqual([true, false]);
  });

  test('a pod that is stopping cannot be told to take runs again', async () => {
    const [pod] = harness.pods;
    pod.gateway!.pod.drainForGood();
    await pod.send({ type: 'drain', draining: false });
    expect((await pod.state()).pod.draining).toBe(true);
  });
});
