import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { image } from '../egress/identity/configuration.fixture.ts';
import { generateSigningKey } from '../egress/keys/signing-key.ts';
import {
  canScriptPods,
  conditionOf,
  startRig,
  until,
  type Rig,
  type Running,
  type Space,
} from './testing/rig.fixture.ts';

/** On a starved machine, a short one would end before the operator has reached its pods. */
const longLease = '--lease-seconds=60';

(canScriptPods ? describe : describe.skip)('a fleet (needs Linux)', () => {
  let rig: Rig;
  let operator: Running;
  beforeAll(async () => {
    rig = await startRig();
    operator = await rig.operator(longLease);
  }, 180_000);
  afterAll(() => rig.stop());

  async function fleet(namespace: string, spec: object, ...names: string[]) {
    const space = await rig.space(namespace);
    await space.harness(spec);
    await space.reaches('harnesses', 'main', 'Ready');
    return { ...space, keys: await Promise.all(names.map(space.holder)) };
  }
  const upgrade = (space: Space, digit: string) =>
    space.patch('harnesses', 'main', { spec: { runtime: { image: image('holdfast-runtime', digit) } } });
  const podsOf = async (space: Space) =>
    Object.fromEntries((await space.list('holders')).map(({ metadata, status }) => [metadata.name, status.pod]));
  const uids = async (space: Space) => (await space.list('pods')).map(({ metadata }) => metadata.uid);
  const rolled = (space: Space) =>
    space.reaches(
      'harnesses',
      'main',
      ({ state, pods, identity }) => state === 'Ready' && pods.every((pod: any) => pod.identity === identity),
    );
  const consented = (space: Space, keys: string[]) =>
    keys.filter((key) => space.script.homeOf(key)?.holders.get(key).phase === 'Consented');

  test('holders spread over the pods, one too many says why, and a new pod takes them', async () => {
    const team = await fleet('full', { holdersPerPod: 1 }, 'a', 'b');
    expect(Object.values(await podsOf(team)).sort()).toEqual(['main-0', 'main-1']);
    await team.create('holders', 'c', { harness: 'main', publicKey: generateSigningKey().publicKey });
    await team.reaches('holders', 'c', 'HarnessFull');
    await team.reaches('holders', 'a', ({ pod, consentCopy }) => consentCopy && consentCopy !== pod);
    await rig.plane.kubectl.run('scale', 'harness/main', '-n', 'full', '--replicas=3');
    expect((await team.reaches('holders', 'c', 'AwaitingConsent')).status.pod).toBe('main-2');
  });

  test('a second Holder with the same key is refused and cannot purge the folder', async () => {
    const team = await fleet('twins', {}, 'a');
    const [publicKey] = team.keys;
    await team.create(
      'holders',
      'b',
      { harness: 'main', publicKey },
      { annotations: { 'holdfast.dev/purge': publicKey } },
    );
    expect((await team.reaches('holders', 'b', 'DuplicateKey')).status.pod).toBeUndefined();
    expect(consented(team, team.keys)).toEqual(team.keys);
  });

  test('a rollout waits for runs, replaces one pod at a time, and loses no consent', async () => {
    const team = await fleet('rollout', { replicas: 3 }, 'a', 'b', 'c');
    const last = team.keys.find((key) => team.script.homeOf(key).name === 'main-2')!;
    team.script.holdRuns = true;
    await team.agent('slow', ['a', 'b', 'c'][team.keys.indexOf(last)]!, { trigger: { every: '1d' } });
    await team.reaches('agents', 'slow', 'Running');
    const before = await uids(team);
    await upgrade(team, 'b');
    await team.reaches(
      'harnesses',
      'main',
      ({ state, pods }) => state === 'RollingOut' && pods[2].state === 'Draining',
    );
    await sleep(1000);
    expect(await uids(team)).toEqual(before);

    team.script.homeOf(last).endRuns(last);
    await rolled(team);
    await until('every consent', () => consented(team, team.keys).length === 3);
    expect(team.script.commands.filter(({ draining }) => draining).map(({ pod }) => pod)).toEqual([
      'main-2',
      'main-1',
      'main-0',
    ]);
  });

  test('an upgrade that would lock holders out holds, with a count, until it is forced', async () => {
    const team = await fleet('blocked', {}, 'a', 'b');
    team.script.lockedOut = 1;
    const before = await team.get('statefulSets', 'main');
    await upgrade(team, 'b');
    const blocked = await team.reaches('harnesses', 'main', 'UpgradeBlocked');
    expect(blocked.status.upgrade.lockedOutHolders).toBe(2);
    expect(conditionOf(blocked, 'UpgradeBlocked').message).toContain('lock out: 2');
    // A pod that dies meanwhile must come back as it was.
    expect((await team.get('statefulSets', 'main')).spec.template).toEqual(before.spec.template);

    await team.annotate('harnesses', 'main', 'force-upgrade', String(blocked.metadata.generation - 1));
    await sleep(700);
    await team.reaches('harnesses', 'main', 'UpgradeBlocked');
    await team.annotate('harnesses', 'main', 'force-upgrade', String(blocked.metadata.generation));
    expect((await rolled(team)).status.upgrade).toBeUndefined();
  });

  test('the only pod is not replaced while it holds a consent', async () => {
    const team = await fleet('single', { replicas: 1 }, 'a');
    await upgrade(team, 'b');
    expect((await team.reaches('harnesses', 'main', 'UpgradeBlocked')).status.upgrade).toMatchObject({
      uncopiedHolders: 1,
    });
    expect(team.script.pods.get('main-0')!.draining).toBe(false);
  });

  test('a runtime that cannot start shows its reason, stops at one pod, and is mended by the next spec', async () => {
    const team = await fleet('broken', {}, 'a', 'b');
    team.script.failure = ({ runtime }) => (runtime.image.endsWith('b') ? 'SealingUnavailable' : undefined);
    const [first] = await uids(team);
    await upgrade(team, 'b');
    expect(conditionOf(await team.reaches('harnesses', 'main', 'SealingUnavailable'), 'Stalled').message).toContain(
      'main-1',
    );
    expect((await uids(team))[0]).toBe(first);
    await upgrade(team, 'c');
    await rolled(team);
    await until('both consents', () => consented(team, team.keys).length === 2);
  });

  test('scaling down moves holders first, keeps the volume, and waits when there is no room', async () => {
    const team = await fleet('shrink', { replicas: 3, holdersPerPod: 1 }, 'a', 'b', 'c');
    await team.patch('harnesses', 'main', { spec: { replicas: 2 } });
    await team.reaches('harnesses', 'main', 'ScaleDownBlocked');
    expect(await team.list('pods')).toHaveLength(3);
    await team.patch('harnesses', 'main', { spec: { holdersPerPod: 2 } });
    await team.reaches('harnesses', 'main', ({ state, replicas }) => state === 'Ready' && replicas === 2);
    expect(consented(team, team.keys)).toEqual(team.keys);
    expect(await team.list('claims')).toHaveLength(3);
  });

  test('a move ends with one good copy in use, whichever step the operator is killed at', async () => {
    const team = await fleet('moves', {}, 'a');
    const key = team.keys[0]!;
    for (const step of ['moveHolder', 'placeHolder', 'releaseHolder']) {
      const target = team.script.homeOf(key).name === 'main-0' ? 'main-1' : 'main-0';
      const killed = new Promise((resolve) => {
        team.script.after = ({ type }) => type === step && operator.kill().then(resolve);
      });
      await team.annotate('holders', 'a', 'move-to', target);
      await killed;
      team.script.after = () => undefined;
      await rig.plane.kubectl.patch('lease/holdfast-operator', { spec: { holderIdentity: '' } }, '-n', 'system');
      operator = await rig.operator(longLease);
      const placed = async () =>
        (await team.list('claims')).filter(({ metadata }) =>
          JSON.stringify(metadata.annotations).includes(key.slice(8)),
        );
      await until(
        'one placement',
        async () => (await placed()).map(({ metadata }) => metadata.name).join() === `volume-${target}`,
      );
      await team.reaches('holders', 'a', ({ state, pod, move }) => state === 'Consented' && pod === target && !move);
      expect(team.script.goodCopiesOf(key)).toEqual([target]);
    }
  }, 400_000);

  test('a move that fails leaves the holder served, says so, and can be called off', async () => {
    const team = await fleet('failed-move', {}, 'a');
    team.script.copying = async () => false;
    await team.annotate('holders', 'a', 'move-to', 'main-1');
    await team.reaches('holders', 'a', (_, holder) => conditionOf(holder, 'MoveBlocked')?.reason === 'MoveFailed');
    await team.annotate('holders', 'a', 'move-to', 'main-7');
    await team.reaches(
      'holders',
      'a',
      ({ move }, holder) => !move && conditionOf(holder, 'MoveBlocked')?.reason === 'NoSuchPod',
    );
    expect([team.script.goodCopiesOf(team.keys[0]!), consented(team, team.keys)]).toEqual([['main-0'], team.keys]);
  });

  test.each([
    ['with their annotations', false],
    ['restored from snapshots', true],
  ])('re-creating every object finds each folder, on claims %s', async (_, restored) => {
    const team = await fleet(`again-${restored}`, {}, 'a', 'b');
    const before = await podsOf(team);
    await team.remove('harnesses', 'main');
    await Promise.all(['a', 'b'].map((name) => team.remove('holders', name)));
    await until(
      'the pods to go',
      async () => (await team.list('pods')).length === 0 && !(await team.get('statefulSets', 'main')),
    );
    for (const { metadata } of restored ? await team.list('claims') : []) {
      await team.patch('claims', metadata.name, { metadata: { annotations: null, labels: null } });
    }

    // The holder of the second pod comes first, so that a fresh placement would be wrong.
    await team.harness();
    for (const name of Object.keys(before).sort((x, y) => before[y].localeCompare(before[x]))) {
      await team.create('holders', name, { harness: 'main', publicKey: team.keys[name === 'a' ? 0 : 1] });
    }
    await Promise.all(['a', 'b'].map((name) => team.reaches('holders', name, 'AwaitingWallet')));
    expect(await podsOf(team)).toEqual(before);
  });

  test('deleting a Holder drops both copies of the consent and keeps the folder; only a purge by key destroys it', async () => {
    const team = await fleet('leaving', {}, 'a');
    const publicKey = team.keys[0]!;
    await team.remove('holders', 'a');
    await until('the release', () =>
      [...team.script.pods.values()].every((pod) => !pod.holders.has(publicKey) && !pod.copies.has(publicKey)),
    );
    await team.create(
      'holders',
      'a',
      { harness: 'main', publicKey },
      { annotations: { 'holdfast.dev/purge': 'true' } },
    );
    await team.reaches('holders', 'a', 'AwaitingWallet');
    await team.annotate('holders', 'a', 'purge', publicKey);
    await team.reaches('holders', 'a', 'Purged');
    expect(team.script.goodCopiesOf(publicKey)).toEqual([]);
  });

  test('volumes carry no tracking label or owner, are marked against pruning, and grow', async () => {
    const team = await rig.space('volumes');
    const growing = {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'growing' },
      provisioner: 'test',
      allowVolumeExpansion: true,
    };
    const spec = {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      volumeMode: 'Block',
      storageClassName: 'growing',
      csi: { driver: 'test', volumeHandle: 'a' },
    };
    await rig.plane.kubectl.apply([
      growing,
      { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'a' }, spec },
    ]);
    await team.harness({ replicas: 1, storage: { size: '1Gi', storageClassName: 'growing' } }, 'main', {
      labels: { 'app.kubernetes.io/instance': 'app' },
    });
    const { metadata } = await until('a bound claim', async () =>
      (await team.list('claims')).find(({ status }) => status.phase === 'Bound'),
    );
    expect([metadata.labels, metadata.ownerReferences]).toEqual([{ 'holdfast.dev/harness': 'main' }, undefined]);
    expect(metadata.annotations['argocd.argoproj.io/sync-options']).toContain('Prune=false');

    await team.patch('harnesses', 'main', { spec: { storage: { size: '2Gi' } } });
    await until(
      'growth',
      async () => (await team.get('claims', metadata.name)).spec.resources.requests.storage === '2Gi',
    );
    await rig.plane.kubectl.apply([{ ...growing, allowVolumeExpansion: false }]);
    await sleep(500);
    await team.patch('harnesses', 'main', { spec: { storage: { size: '3Gi' } } });
    await team.reaches(
      'harnesses',
      'main',
      ({ state }, harness) => state === 'Ready' && conditionOf(harness, 'VolumeNotExpandable'),
    );
  });

  test('a Harness that may not run makes nothing, and the longest name makes valid children', async () => {
    const team = await rig.space('refused');
    await team.harness({ runtimeClassName: 'runc' }, 'unsafe');
    await team.harness({ pod: { nodeSelector: { 'not a label': 'x' } } }, 'odd');
    await rig.plane.kubectl.run('create', 'pdb', 'taken', '-n', 'refused', '--selector=a=b', '--min-available=1');
    await team.harness({ replicas: 0 }, 'taken');
    await team.harness({ replicas: 1 }, 'x'.repeat(40));
    await team.reaches('harnesses', 'unsafe', 'RuntimeClassNotAllowed');
    await team.reaches('harnesses', 'odd', 'ChildRefused');
    await team.reaches('harnesses', 'taken', 'NameInUse');
    await team.reaches('harnesses', 'x'.repeat(40), 'Ready');
    expect(await team.list('pods')).toHaveLength(1);
    for (const name of ['x'.repeat(64), '1st'])
      await expect(team.harness({}, name)).rejects.toMatchObject({ code: 422 });
  });

  test('with the operator gone a namespace still deletes, and its successor refuses simulation unless told', async () => {
    const team = await fleet('doomed', {}, 'a');
    await team.agent('work', 'a');
    await operator.kill('SIGTERM');
    await rig.plane.kubectl.run('delete', 'namespace', 'doomed', '--timeout=100s');

    await rig.start('operator');
    const strict = await rig.space('strict');
    await strict.harness();
    await strict.reaches('harnesses', 'main', 'SimulatedNotAllowed');
    expect(await strict.list('statefulSets')).toEqual([]);
  }, 180_000);
});
