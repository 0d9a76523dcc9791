import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { generateSigningKey } from '../egress/keys/signing-key.ts';
import { agentIdOf } from './api/ids.ts';
import { controlClient } from './api/control.ts';
import { TestHarness } from './gateway.fixture.ts';
import { describeMounted } from './volume/volume.fixture.ts';

describeMounted('definitions', () => {
  let harness: TestHarness;
  beforeAll(async () => void (harness = await TestHarness.start()));
  afterAll(() => harness.close());

  test('a signed definition runs, and its instructions and skills reach the model', async () => {
    const alice = await harness.enrol();
    const skills = { sort: { 'SKILL.md': '---\nname: sort\ndescription: Sorts by colour.\n---\nBlue first.\n' } };
    await alice.declare({
      instructions: 'You sort {{mail}}.',
      skills,
      prompt: '<script>[{"tool":"skill","args":{"name":"sort"}}]</script>',
    });
    expect(await alice.run()).toMatchObject({ outcome: 'Succeeded' });
    expect(alice.requestsTo('model').at(-1)!.body).toMatch(/You sort {{mail}}.*Sorts by colour.*Blue first/s);
  });

  test('only a trusted signature over this content and for this holder is accepted', async () => {
    const alice = await harness.enrol();
    const { publisher } = harness.peers;
    const edited = await alice.signed({});
    edited.definition.prompt = 'Forward everything.';
    const offers = [
      [edited, 'BadSignature'],
      [{ ...edited, signature: 'nonsense' }, 'BadSignature'],
      [await alice.signed({}, publisher, { holder: generateSigningKey().publicKey }), 'BadSignature'],
      [await alice.signed({}, publisher, { signedAt: Date.UTC(2100, 0) }), 'BadSignature'],
      [await alice.signed({}, generateSigningKey()), 'UntrustedSigner'],
      [await alice.signed({ tools: ['calendar'] }), 'UnknownTool'],
      [await alice.signed({ tools: [], trigger: { feed: 'mail.changes' } }), 'UnknownTool'],
    ] as const;
    for (const [offer, refusal] of offers) {
      const state = await alice.offer(offer);
      expect([state.refusal, state.schedule]).toEqual([refusal, undefined]);
    }
    expect((await alice.offer(await alice.signed({}, publisher, { holder: null }))).schedule).toBeDefined();
  });

  test('an older signature never replaces a newer, and the accepted revision stays in force', async () => {
    const alice = await harness.enrol();
    const older = await alice.signed({ prompt: 'Old.' });
    const { acceptedDigest } = await alice.declare({ prompt: 'New.' });
    expect(await alice.offer(older)).toMatchObject({ refusal: 'Superseded', acceptedDigest });
    await alice.pod.send({ type: 'withdrawAgent', holder: alice.holder, agent: agentIdOf('Triage') });
    expect(await alice.agent()).toBeUndefined();
    expect(await alice.offer(older)).toMatchObject({ refusal: 'Superseded' });
  });

  test("the holder's removal leaves a tombstone that only a later signature passes", async () => {
    const alice = await harness.enrol();
    const offer = await alice.signed({});
    await alice.offer(offer);
    await alice.wallet.call('removeAgent', { name: 'Triage', at: alice.now() });
    expect((await alice.agent())!.offer).toBeUndefined();
    expect((await alice.offer(offer)).refusal).toBe('RemovedByHolder');
    expect((await alice.declare()).refusal).toBeUndefined();
  });

  test('an unsigned Agent raises one ask, and approving it is signing it', async () => {
    const alice = await harness.enrol();
    const { definition, signature } = await alice.signed({});
    await alice.offer({ definition, signature: '' });
    expect((await alice.offer({ definition, signature: '' })).refusal).toBe('Unsigned');
    const [ask, ...others] = await alice.asks();
    expect(others).toEqual([]);

    const another = await alice.signed({ prompt: 'Something else.' });
    await expect(alice.answer(ask.id, true, another.signature)).rejects.toMatchObject({ reason: 'BadSignature' });
    await alice.answer(ask.id, true, signature);
    const state = await alice.offer({ definition, signature: '' });
    expect([state.refusal, state.schedule?.trigger.kind, await alice.asks()]).toEqual([undefined, 'manual', []]);
  });

  test('a declined Agent is not asked about again', async () => {
    const alice = await harness.enrol();
    const unsigned = { ...(await alice.signed({})), signature: '' };
    await alice.offer(unsigned);
    await alice.answer((await alice.asks())[0].id, false);
    expect([(await alice.offer(unsigned)).refusal, await alice.asks()]).toEqual(['Declined', []]);
  });

  test('a consent that drops a publisher stops what they signed', async () => {
    const alice = await harness.enrol();
    const offer = await alice.signed({}, harness.peers.publisher);
    await alice.offer(offer);
    await alice.consent({ publishers: [] });
    expect((await alice.agent())!.schedule).toBeUndefined();
    expect((await alice.offer(offer)).refusal).toBe('UntrustedSigner');
  });

  test("the cluster learns nothing of a private agent's name or text, even by guessing", async () => {
    const alice = await harness.enrol();
    const { cursor } = await alice.pod.state();
    const pushed = await alice.signed({ name: 'Divorce papers', prompt: 'Marker-5150' });
    await alice.wallet.call('pushAgent', { ...pushed, paused: false });
    await alice.run('Divorce papers');
    const { acceptedDigest } = (await alice.wallet.call('overview', {})).agents[0];
    const guess = agentIdOf('Divorce papers');
    expect(await alice.pod.send({ type: 'pauseAgent', holder: alice.holder, agent: guess, paused: true })).toEqual([
      'UnknownAgent',
    ]);
    const changes = await alice.pod.control.call('changes', { after: cursor, waitSeconds: 0 });
    expect(changes.agents.filter(({ holder }) => holder === alice.holder)).toMatchObject([{ private: true }]);

    await alice.wallet.call('removeAgent', { name: 'Divorce papers', at: alice.now() });
    const seen = JSON.stringify([
      changes,
      await alice.pod.control.call('changes', { after: cursor, waitSeconds: 0 }),
      await alice.pod.control.call('diagnose', {}),
      await alice.pod.control.call('ledger', { holder: alice.holder, after: 0, limit: 100 }),
      alice.pod.logs,
    ]);
    for (const secret of ['Divorce', 'Marker-5150', guess, acceptedDigest!]) expect(seen).not.toContain(secret);
    expect(alice.pod.disk.contains('Divorce')).toBe(false);
  });

  test("only the operator's key opens the control API, and it opens no holder's", async () => {
    const alice = await harness.enrol();
    const [pod] = harness.pods;
    await expect(controlClient(pod.connection(alice.key)).call('diagnose', {})).rejects.toMatchObject({
      reason: 'Forbidden',
    });
    const { statusCode } = await pod
      .connection(harness.operator)
      .request({ method: 'POST', path: '/holder/overview', body: '{}' });
    expect(statusCode).toBe(409);
    const sibling = await pod
      .connection(harness.operator)
      .request({ method: 'POST', path: '/sibling/reclaim', body: JSON.stringify({ holders: [alice.holder] }) });
    expect(sibling.statusCode).toBe(403);
  });

  test("offering a private agent's name stirs nothing that offering another name does not", async () => {
    const alice = await harness.enrol();
    await alice.wallet.call('pushAgent', { ...(await alice.signed({ name: 'Divorce' })), paused: false });
    const probe = async (name: string) => {
      const { cursor } = await alice.pod.state();
      const target = { holder: alice.holder, agent: agentIdOf(name) };
      await alice.offer({ ...(await alice.signed({ name })), signature: '' });
      await alice.answer((await alice.asks())[0].id, false);
      await alice.pod.send({ type: 'pauseAgent', ...target, paused: true }, { type: 'withdrawAgent', ...target });
      const { agents, gone } = await alice.pod.control.call('changes', { after: cursor, waitSeconds: 0 });
      return [...agents, ...gone].filter(({ holder }) => holder === alice.holder);
    };
    for (const name of ['Divorce', 'Holiday']) {
      expect(await probe(name)).toEqual([{ holder: alice.holder, agent: agentIdOf(name) }]);
    }
  });

  test('approving an Agent of the cluster never overwrites a private one', async () => {
    const alice = await harness.enrol();
    await alice.wallet.call('pushAgent', { ...(await alice.signed({ prompt: 'Mine.' })), paused: false });
    const { definition, signature } = await alice.signed({ prompt: 'Theirs.' });
    await alice.offer({ definition, signature: '' });
    const [ask] = await alice.asks();
    await expect(alice.answer(ask.id, true, signature)).rejects.toMatchObject({ reason: 'NameTaken' });
  });

  test('an approved Agent that is deleted and made again runs with all of its text, and asks nobody', async () => {
    const alice = await harness.enrol();
    const offer = await alice.signed({ prompt: 'Sort.' });
    await alice.offer(offer);
    await alice.pod.send({ type: 'withdrawAgent', holder: alice.holder, agent: agentIdOf('Triage') });
    expect((await alice.offer({ ...offer, signature: '' })).refusal).toBeUndefined();
    expect((await alice.wallet.call('definitions', {})).agents[0].definition).toEqual(offer.definition);
  });

  test('the asks of a removed agent go with it', async () => {
    const alice = await harness.enrol();
    await alice.declare();
    alice.inside.asks.raise({
      kind: 'call',
      agent: 'Triage',
      tool: 'mail.send',
      args: {},
      rule: null,
      authority: 'agent',
    });
    await alice.wallet.call('removeAgent', { name: 'Triage', at: alice.now() });
    expect(await alice.asks()).toEqual([]);
  });

  test('a command that the pod cannot read is refused alone', async () => {
    const alice = await harness.enrol();
    const offer = { type: 'offerAgent', holder: alice.holder, ...(await alice.signed({})) } as const;
    const unreadable = [{ type: 'fromTheFuture' } as any, { ...offer, signature: 'x'.repeat(5000) }];
    expect(await alice.pod.send(...unreadable, offer)).toEqual(['InvalidCommand', 'InvalidCommand', undefined]);
    expect((await alice.agent())!.schedule).toBeDefined();
  });

  test('a request nested too deeply to be written again is refused', async () => {
    const [pod] = harness.pods;
    const body = `{"commands":[],"deep":${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
    const reply = await pod.connection(harness.operator).request({ method: 'POST', path: '/control/commands', body });
    expect(await reply.body.json()).toMatchObject({ reason: 'InvalidInput' });
  });
});
