import { execFileSync } from 'node:child_process';
import { Readable } from 'node:stream';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { runtimeAttester } from '../e2e/services/peers.fixture.ts';
import { script } from '../e2e/services/script.ts';
import { openGrant } from './holders/open-grant.ts';
import { eventually, TestHarness, TestHolder, type TestPod } from './gateway.fixture.ts';
import { HolderRecord } from './record/holder-record.ts';
import { Link } from './siblings/link.ts';
import { describeMounted } from './volume/volume.fixture.ts';

const remember = script({ tool: 'write', args: { file_path: 'state/note.md', content: 'Remember the milk.' } });
const copyDisk = (from: string, to: string) => execFileSync('cp', ['--sparse=always', from, to]);

describeMounted('consents', () => {
  let harness: TestHarness;
  let home: TestPod;
  let sibling: TestPod;
  beforeAll(async () => {
    harness = await TestHarness.start({}, 2);
    [home, sibling] = harness.pods;
  });
  afterAll(() => harness.close());

  async function restart(holder: TestHolder, between = () => {}, attester = harness.peers.attester) {
    await holder.pod.stop();
    between();
    await holder.pod.start(attester);
    await holder.place();
    return (await holder.state()).phase;
  }
  const copiesOn = (pod: TestPod) => pod.gateway!.pod.replicator.copies.all().map(({ holder }) => holder);
  const noteOf = (holder: TestHolder) => holder.inside.files.read('agents/Triage/state/note.md');

  /** Starts a move to the sibling, and stops it after the freeze. */
  async function stalledMove(holder: TestHolder) {
    const reached = Promise.withResolvers<void>();
    const transfer = Promise.withResolvers<void>();
    jest.spyOn(Link.prototype, 'sendFolder').mockImplementationOnce((_holder, _copy, signal) => {
      signal.addEventListener('abort', transfer.reject);
      reached.resolve();
      return transfer.promise;
    });
    await home.send({ type: 'moveHolder', holder: holder.holder, to: sibling.name });
    await reached.promise;
    return transfer;
  }

  test('a folder is made only on request, and opens only with its own key', async () => {
    const alice = new TestHolder(home);
    await expect(alice.consent()).rejects.toMatchObject({ reason: 'NotPlaced' });
    await alice.place();
    await expect(alice.consent()).rejects.toMatchObject({ reason: 'FolderMissing' });
    await alice.consent({}, { create: true });
    await alice.wallet.call('revoke', { at: alice.now() });
    alice.folderKey[0] ^= 1;
    await expect(alice.consent({}, { create: true })).rejects.toThrow();
    alice.folderKey[0] ^= 1;
    expect((await alice.consent()).phase).toBe('Consented');
  });

  test('a pod refuses a consent that does not cover it, or that has run out', async () => {
    const alice = new TestHolder(home);
    await alice.place();
    const refusal = (terms: object) => alice.consent(terms, { create: true }).catch((error) => error.reason);
    expect(await refusal({ platformClass: 'hardware' })).toBe('SimulationRefused');
    expect(await refusal({ identities: [], publishers: [] })).toBe('IdentityNotPinned');
    expect(await refusal({ identities: [], minSerial: 2 })).toBe('SerialTooOld');
    expect(await refusal({ expiresAt: Date.now() - 1 })).toBe('ConsentExpired');
    expect(await refusal({ expiresAt: Date.UTC(2100, 0) })).toBe('ConsentExpired');
  });

  test('either pod can restart without the wallet', async () => {
    const alice = await harness.enrol();
    await sibling.stop();
    await sibling.start();
    await eventually(async () => (await alice.state()).copy?.boot === sibling.address.boot);
    expect(await restart(alice)).toBe('Consented');
  });

  test('an upgraded pod gets the consent only if the publisher signed it, at a serial high enough', async () => {
    const alice = await harness.enrol();
    const { runtime, publisher, attester } = harness.peers;
    const next = { ...runtime, limits: { ...runtime.limits, runsPerDay: 7 } };
    for (const [signer, serial, lockedOut] of [
      [undefined, 1, true],
      [publisher, 0, true],
      [publisher, 2, false],
    ] as const) {
      const upgraded = await runtimeAttester(next, signer, serial);
      const cost = await sibling.control.call('checkUpgrade', {
        initdata: upgraded.attester.initdata,
        signature: upgraded.signature ?? '',
      });
      expect(cost.copiesLockedOut.includes(alice.holder)).toBe(lockedOut);
      expect(await restart(alice, undefined, upgraded.attester)).toBe(lockedOut ? 'AwaitingWallet' : 'Consented');
    }
    await restart(alice, undefined, attester);
  });

  test('revoking stops the workers, locks the folder, drops both copies and voids the old consent', async () => {
    const alice = await harness.enrol();
    const old = await alice.grant();
    await alice.declare({ prompt: remember });
    await alice.run();
    expect(await alice.state()).toMatchObject({ workers: 1, folderLocked: false });
    await alice.wallet.call('revoke', { at: alice.now() });
    expect(await alice.state()).toMatchObject({ phase: 'Revoked', workers: 0, folderLocked: true });
    expect(copiesOn(sibling)).not.toContain(alice.holder);
    expect(await restart(alice)).toBe('AwaitingWallet');
    await expect(alice.wallet.call('consent', old)).rejects.toMatchObject({ reason: 'Superseded' });
  });

  test('releasing a holder drops both copies and keeps the folder', async () => {
    const alice = await harness.enrol();
    await home.send({ type: 'releaseHolder', holder: alice.holder });
    expect(copiesOn(sibling)).not.toContain(alice.holder);
    expect(await home.control.call('findFolder', { holder: alice.holder })).toEqual({ found: true });
  });

  test('a consent ends when it runs out', async () => {
    const alice = await harness.enrol();
    await alice.consent({ expiresAt: Date.now() + 3000 });
    await eventually(async () => (await alice.state()).phase === 'ConsentExpired');
    await eventually(() => !copiesOn(sibling).includes(alice.holder));
  });

  test('an older copy of the disk runs nothing until the wallet accepts it', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: remember });
    const backup = `${home.disk.device}.backup`;
    await restart(alice, () => copyDisk(home.disk.device, backup));
    await alice.run();
    expect(await restart(alice, () => copyDisk(backup, home.disk.device))).toBe('RolledBack');
    expect(await alice.agent()).toBeUndefined();
    // Neither another restart nor a wallet that knows no head clears it.
    expect(await restart(alice)).toBe('RolledBack');
    expect((await alice.consent()).phase).toBe('RolledBack');
    expect((await alice.consent({}, { acceptRestore: true })).phase).toBe('Consented');
    expect(await restart(alice)).toBe('Consented');
  });

  test('a head that only the wallet knows also reveals a rollback', async () => {
    const alice = await harness.enrol();
    const { head } = (await alice.state()).ledger!;
    const { state } = await alice.wallet.call('overview', { ledgerHead: { seq: head.seq + 5, hash: head.hash } });
    expect(state.phase).toBe('RolledBack');
  });

  test('a folder that has vanished is reported, never made anew', async () => {
    const alice = await harness.enrol();
    await home.stop();
    await (await home.disk.mount()).purge(alice.holder);
    await home.disk.unmount();
    await home.start();
    await alice.place();
    expect((await alice.state()).phase).toBe('FolderMissing');
  });

  test('a move takes the files, the counts and the consent, and leaves a tombstone', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: remember });
    await alice.run();
    for (const [from, to] of [
      [home, sibling],
      [sibling, home],
    ]) {
      await from.send({ type: 'moveHolder', holder: alice.holder, to: to.name });
      await eventually(async () => (await alice.state()).phase === 'Moved');
      await expect(alice.consent({}, { create: true })).rejects.toMatchObject({ reason: 'Moved' });
      alice.pod = to;
      await alice.place();
      await from.send({ type: 'releaseHolder', holder: alice.holder, livesElsewhere: true });
      expect(await alice.agent()).toMatchObject({ record: { runsToday: 1 } });
      expect(await noteOf(alice)).toBe('Remember the milk.');
      expect(await from.control.call('findFolder', { holder: alice.holder })).toEqual({ found: false });
      await eventually(() => copiesOn(from).includes(alice.holder) && !copiesOn(to).includes(alice.holder));
    }
  });

  test('a holder who destroyed their folder can move back onto their own tombstone', async () => {
    const alice = await harness.enrol();
    async function move(from, to) {
      await from.send({ type: 'moveHolder', holder: alice.holder, to: to.name });
      await eventually(async () => (await alice.state()).phase === 'Moved');
      alice.pod = to;
      await alice.place();
      await from.send({ type: 'releaseHolder', holder: alice.holder, livesElsewhere: true });
    }
    await move(home, sibling);
    await alice.wallet.call('destroy', {});
    await move(sibling, home);
    expect((await alice.consent({}, { create: true })).phase).toBe('Consented');
  });

  test('a move whose target dies leaves the holder where they were', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: remember });
    await alice.run();
    await sibling.stop();
    await home.send({ type: 'moveHolder', holder: alice.holder, to: sibling.name });
    await eventually(async () => (await alice.state()).moveFailed);
    expect(await noteOf(alice)).toBe('Remember the milk.');
    await sibling.start();
  });

  test('destroying a folder leaves room for a new one', async () => {
    const alice = await harness.enrol();
    await alice.declare();
    await alice.wallet.call('destroy', {});
    expect(await home.control.call('findFolder', { holder: alice.holder })).toEqual({ found: false });
    await alice.consent({}, { create: true });
    expect((await alice.wallet.call('definitions', {})).agents).toEqual([]);
  });

  test('a consent that was on its way when the holder was released opens nothing', async () => {
    const alice = await harness.enrol();
    const placed = home.gateway!.pod.placed.get(alice.holder)!;
    const late = await openGrant(await alice.grant(), harness.peers.attester);
    await home.send({ type: 'releaseHolder', holder: alice.holder });
    await expect(placed.consent(late, { from: 'sibling' })).rejects.toMatchObject({ reason: 'NotPlaced' });
  });

  test('a holder who is placed again while their release is under way waits for it, and has no consent', async () => {
    const alice = await harness.enrol();
    const { pod } = home.gateway!;
    await Promise.all([pod.release(alice.holder, false), pod.place(alice.holder, { paused: false, limits: {} })]);
    expect(await alice.state()).toMatchObject({ phase: 'AwaitingWallet', reclaiming: false });
    expect((await alice.consent()).phase).toBe('Consented');
  });

  test('a pod that was wrongly thought to be home leaves the copy alone', async () => {
    const alice = await harness.enrol();
    await sibling.send(
      { type: 'placeHolder', holder: alice.holder, paused: false, limits: {} },
      { type: 'releaseHolder', holder: alice.holder, livesElsewhere: true },
    );
    expect(await restart(alice)).toBe('Consented');
  });

  test('one failed read after a restart does not cost the consent', async () => {
    const alice = await harness.enrol();
    await restart(alice, () => jest.spyOn(HolderRecord, 'open').mockRejectedValueOnce(new Error('EMFILE')));
    expect(await eventually(async () => (await alice.state()).phase === 'Consented')).toBe(true);
  });

  test('the sibling is never sent an older head while the record closes', async () => {
    const alice = await harness.enrol();
    const placed = home.gateway!.pod.placed.get(alice.holder)!;
    const { head } = alice.inside.journal.record.ledger;
    const closing = placed.suspend('AwaitingWallet', { outcome: 'Lost' });
    while (placed.consented) await Promise.resolve();
    expect(placed.grant!.grant.ledgerHead).toEqual(head);
    await closing;
  });

  test('a revocation during a move is told to try again, and the folder thaws if the move fails', async () => {
    const alice = await harness.enrol();
    const transfer = await stalledMove(alice);
    await expect(alice.wallet.call('revoke', { at: alice.now() })).rejects.toMatchObject({ reason: 'Moving' });
    transfer.reject(new Error('Cut.'));
    await eventually(async () => (await alice.state()).moveFailed);
    expect((await alice.state()).phase).toBe('Consented');
  });

  test('releasing a holder calls off their move', async () => {
    const alice = await harness.enrol();
    await stalledMove(alice);
    await home.send({ type: 'releaseHolder', holder: alice.holder });
    expect(await home.gateway!.pod.services.volume.presenceOf(alice.holder)).toBe('present');
    expect(copiesOn(sibling)).not.toContain(alice.holder);
  });

  test('a runtime that the operator did not list can leave neither a folder nor a consent', async () => {
    const alice = new TestHolder(home);
    const stranger = new Link(home.address, harness.peers.attester, 'another-boot');
    expect(await stranger.keep([await alice.grant()])).toEqual([]);
    const sent = stranger.sendFolder(alice.holder, Readable.from([]), new AbortController().signal);
    await expect(sent).rejects.toMatchObject({ reason: 'Forbidden' });
    stranger.close();
  });
});
