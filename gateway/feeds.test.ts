import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { script } from '../e2e/services/script.ts';
import { eventually, TestHarness, type TestHolder } from './gateway.fixture.ts';
import { describeMounted } from './volume/volume.fixture.ts';

const fed = { prompt: script({ say: 'Done.' }), trigger: { feed: 'mail.changes' }, debounce: '0s', minInterval: '0s' };

describeMounted('feeds', () => {
  let harness: TestHarness;
  beforeAll(async () => void (harness = await TestHarness.start()));
  afterAll(() => harness.close());

  const deliver = () =>
    harness.peers.mailbox.deliver({ from: 'a@example.com', to: 'b@example.com', subject: 'Hi', body: 'Hello.' });
  const feedIs = (holder: TestHolder, feed: string) => eventually(async () => (await holder.agent())!.feed === feed);
  const waiting = (holder: TestHolder, changes: number) =>
    eventually(async () => (await holder.agent())!.waitingChanges === changes);

  test('a burst reaches one run as data, while the folder stayed locked', async () => {
    const alice = await harness.enrol();
    await alice.declare(fed);
    await feedIs(alice, 'Polling');
    const ids = Array.from({ length: 10 }, deliver);
    await waiting(alice, 10);
    expect(await alice.state()).toMatchObject({ folderLocked: true, workers: 0 });
    await alice.dispatch();
    expect(await alice.ended()).toMatchObject({ outcome: 'Succeeded', slot: { kind: 'feed' } });
    for (const id of ids) expect(alice.requestsTo('model', id)).toHaveLength(1);
    expect((await alice.agent())!.waitingChanges).toBe(0);
  });

  test('the cursor survives a restart, so mail that came meanwhile is not lost', async () => {
    const alice = await harness.enrol();
    await alice.declare(fed);
    await feedIs(alice, 'Polling');
    deliver();
    await waiting(alice, 1);
    await alice.pod.stop();
    deliver();
    await alice.pod.start();
    await alice.place();
    await alice.consent();
    await waiting(alice, 2);
    await alice.declare({ ...fed, trigger: { feed: 'mail.missing' } });
    await feedIs(alice, 'FeedUnsupported');
    expect((await alice.agent())!.waitingChanges).toBe(0);
  });

  test('changes are offered three more times after a failure, then set aside until they are retried', async () => {
    const alice = await harness.enrol();
    await alice.declare(fed);
    await feedIs(alice, 'Polling');
    const id = deliver();
    harness.peers.model.inject({ kind: 'needs_holder', holder: alice.holder });
    for (let attempt = 0; attempt < 4; attempt++) {
      await alice.dispatch();
      expect((await alice.ended()).outcome).toBe('Failed');
    }
    expect(await alice.agent()).toMatchObject({ waitingChanges: 0, setAsideChanges: 1 });

    harness.peers.model.clearFaults();
    expect(await alice.wallet.call('retry', { name: 'Triage' })).toEqual({ changes: 1 });
    await alice.dispatch();
    expect((await alice.ended()).outcome).toBe('Succeeded');
    expect(alice.requestsTo('model', id)).toHaveLength(5);
  });

  test('a tool that needs the holder raises one ask, which survives a restart and holds the feeds', async () => {
    const alice = await harness.enrol();
    harness.peers.mail.inject({ kind: 'needs_holder', holder: alice.holder });
    await alice.declare(fed);
    await alice.declare({ ...fed, name: 'Other' });
    await feedIs(alice, 'NeedsHolder');
    harness.peers.mail.clearFaults();
    await alice.pod.stop();
    await alice.pod.start();
    await alice.place();
    await alice.consent();
    await feedIs(alice, 'NeedsHolder');

    const asks = await alice.asks();
    expect(asks).toMatchObject([{ subject: { kind: 'access', tool: 'mail' } }]);
    await alice.answer(asks[0].id, true);
    await feedIs(alice, 'Polling');
  });

  test('a feed cannot make a call that policy denies', async () => {
    const alice = await harness.enrol();
    const policy = { rules: [{ name: 'no-sends', tool: 'mail.send', verdict: 'deny' }] };
    await alice.declare({ ...fed, trigger: { feed: 'mail.send' }, policy });
    await feedIs(alice, 'FeedDenied');
    expect(alice.requestsTo('mail', 'tools/call')).toEqual([]);
  });

  test('a feed whose first call cannot be recorded starts once it can', async () => {
    const alice = await harness.enrol();
    const offer = await alice.signed(fed);
    const { record } = alice.inside.journal;
    const commit = record.commit.bind(record);
    const refusing = jest
      .spyOn(record, 'commit')
      .mockImplementation((events, ledger) =>
        ledger?.[0]?.kind === 'decision' ? Promise.reject(new Error('No room.')) : commit(events, ledger),
      );
    await alice.offer(offer);
    await feedIs(alice, 'FeedFailing');
    expect(alice.requestsTo('mail')).toEqual([]);
    refusing.mockRestore();
    await feedIs(alice, 'Polling');
  });
});
