import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { parse } from 'yaml';
import { waitFor } from '../cluster/wait.ts';
import { script } from '../services/script.ts';
import { uninstallChart } from '../support/chart.ts';
import type { Person } from '../support/person.ts';
import { scenario } from '../support/scenario.fixture.ts';
import type { Site } from '../support/site.ts';

const TICK_MS = 5000;
const harness = {
  'spec.replicas': 3,
  'spec.storage.size': '1Gi',
  'spec.runtime.limits.storage': '32Mi',
  'spec.runtime.limits.runsPerDay': 1000,
};
const upgraded = { ...harness, 'spec.runtime.limits.runTimeout': '10m' };
const { test, beforeAll } = scenario('fleet', { harness, values: { leaseSeconds: 10 } });
const names = Array.from({ length: 30 }, (_, index) => `h${index}`);
const people = new Map<string, Person>();
/** One holder of each pod, whose agent `tick-<holder>` keeps a run in flight. */
let busy: string[];

const homes = async (site: Site) => Object.entries(await site.statuses('holder')).map(([name, { pod }]) => [name, pod]);
const consent = (site: Site, name: string, ...flags: string[]) =>
  people
    .get(name)!
    .run(
      'consent',
      '-n',
      site.namespace,
      '--allow-simulated',
      '--yes',
      '--wait=120',
      '--publisher',
      site.publisher.publicKey,
      ...flags,
    );

async function every(site: Site, kind: 'holder' | 'agent', passes: (status: any, name: string) => unknown) {
  const check = async () => {
    const behind = Object.entries(await site.statuses(kind)).filter(([name, status]) => !passes(status, name));
    if (behind.length > 0) throw new Error(`${behind.length} are behind, such as ${JSON.stringify(behind[0])}`);
    return true;
  };
  await waitFor(`each ${kind} to pass ${passes}`, check, { timeoutMs: 240_000, intervalMs: 1000 });
}

/** One definition, signed once by the publisher, for each of these holders. */
async function applyForEach(site: Site, holders: string[], name: string, changes: Record<string, unknown>) {
  const unsigned = await site.agent(people.get('h0')!, name, { 'spec.name': name, ...changes });
  const agent = parse(await site.publisher.sign(`${name}.yaml`, unsigned, '--any-holder'));
  await site.kubectl.apply(
    holders.map((holder) => ({ ...agent, metadata: { name: `${name}-${holder}` }, spec: { ...agent.spec, holder } })),
  );
}

async function settled(site: Site, replicas: number) {
  const { metadata } = await site.kubectl.get<any>('harness/main');
  const done = ({ observedGeneration, state, pods, identity }: any) =>
    observedGeneration === metadata.generation &&
    state === 'Ready' &&
    pods.length === replicas &&
    pods.every((pod: any) => pod.identity === identity);
  await site.waitForStatus('harness', 'main', done, 240_000);
  await every(site, 'holder', ({ state, consentCopy, move }) => state === 'Consented' && consentCopy && !move);
}

async function noteOf(name: string) {
  return readFile(join(await people.get(name)!.pull('note'), 'state/note.md'), 'utf8');
}
/** The note holds the id of the run that wrote it, so no other holder's file and no repeat could pass for it. */
async function expectNote(site: Site, name: string) {
  expect(await noteOf(name)).toBe((await site.status('agent', `note-${name}`)).lastRuns?.[0]?.id);
}

beforeAll(async ({ site }) => {
  await pLimit(3).map(names, async (name) => {
    people.set(name, await site.addHolder(name));
    await consent(site, name);
  });
  await settled(site, 3);
  const placed = await homes(site);
  busy = ['main-0', 'main-1', 'main-2'].map((pod) => placed.find(([, home]) => home === pod)![0]!);
});

test('a holder who fills their storage, and a worker that uses all its memory, harm nobody else', async ({ site }) => {
  const greedy = (await homes(site)).findLast(([, pod]) => pod === 'main-0')![0]!;
  await applyForEach(site, [greedy], 'greedy', {
    'spec.prompt': script({ say: 'Done.', delayMs: 200_000 }),
    'spec.trigger.every': '300d',
  });
  await site.waitForStatus('agent', `greedy-${greedy}`, ({ state }) => state === 'Running');
  // Theirs is the only worker so far. A routine has no shell, so this stands in for one, in its folder and its cgroups.
  const inWorker = `pid=$(grep -l 'routine[.]snapshot' /proc/[0-9]*/cmdline | cut -d/ -f3 | sort -n | tail -1); cd /proc/$pid/root/folder/agents/greedy/state`;
  await waitFor('the worker', () => site.shell('main-0', `${inWorker} && echo found`));
  const asWorker = `${inWorker} && setpriv --reuid=$(stat -c %u /proc/$pid) dd if=/dev/zero of=big bs=1M count=64`;
  await expect(site.shell('main-0', asWorker)).rejects.toThrow('No space left');
  const joinGroups = `for list in $(grep -rlx --include=cgroup.procs $pid /sys/fs/cgroup); do echo $$ >$list; done`;
  await expect(
    site.shell('main-0', `${inWorker}; ${joinGroups}; head -c 700M /dev/zero | tail >/dev/null`),
  ).rejects.toThrow('137');
  await site.kubectl.run('annotate', `agent/greedy-${greedy}`, 'holdfast.dev/cancel-requested-at=now');
  await site.waitForCondition('holder', greedy, 'StorageFull');

  const others = names.filter((name) => name !== greedy);
  const prompt = script({ tool: 'write', args: { file_path: 'state/note.md', content: '{{run}}' } });
  await applyForEach(site, others, 'note', { 'spec.prompt': prompt, 'spec.trigger.every': '300d' });
  await every(
    site,
    'agent',
    ({ lastRuns }, name) => name.startsWith('greedy') || lastRuns?.[0].outcome === 'Succeeded',
  );
  expect((await site.kubectl.get<any>('pod/main-0')).status.containerStatuses[0].restartCount).toBe(0);
});

test('a signed upgrade, a move and scaling from 3 to 2 to 3 lose no consent, file or slot, with every wallet offline', async ({
  site,
  model,
}) => {
  const prompt = script({ say: 'Tick.', delayMs: TICK_MS / 2 });
  await applyForEach(site, busy, 'tick', { 'spec.prompt': prompt, 'spec.trigger.every': `${TICK_MS / 1000}s` });
  await Promise.all(busy.map((name) => site.waitForRun(`tick-${name}`)));
  const { identity } = await site.status('harness', 'main');

  await site.applyHarness(upgraded);
  await settled(site, 3);
  expect((await site.status('harness', 'main')).identity).not.toBe(identity);
  await site.publisher.run('holder', 'move', busy[0]!, '--to', 'main-1', '-n', site.namespace);
  for (const replicas of [2, 3]) {
    await site.kubectl.run('scale', 'harness/main', `--replicas=${replicas}`);
    await settled(site, replicas);
  }
  expect((await homes(site)).filter(([, pod]) => pod === 'main-2')).toEqual([]);

  const resumedAt = Date.now();
  for (const name of busy) {
    await site.waitForStatus('agent', `tick-${name}`, ({ lastRuns }) => Date.parse(lastRuns![0]!.dueAt!) > resumedAt);
    await site.kubectl.run('annotate', `agent/tick-${name}`, 'holdfast.dev/paused=true');
    const { admittedSlots, skippedSlots, lastRuns, schedule } = await site.waitForStatus(
      'agent',
      `tick-${name}`,
      ({ state }) => state === 'Paused',
    );
    expect(admittedSlots! + skippedSlots!).toBe(
      (Date.parse(lastRuns![0]!.dueAt!) - Date.parse(schedule!.since)) / TICK_MS + 1,
    );
    // By the model's own log, each admitted slot ran exactly once.
    const calls = (await model.requests()).filter(
      ({ holder, body }) => holder === people.get(name)!.publicKey && body.includes('Tick.'),
    );
    expect(calls).toHaveLength(admittedSlots!);
    expect(lastRuns!.filter(({ outcome }) => outcome !== 'Succeeded')).toEqual([]);
    await expectNote(site, name);
  }
  await every(site, 'agent', ({ admittedSlots }, name) => name.startsWith('tick') || admittedSlots === 1);
}, 600_000);

test('an unsigned upgrade holds, and says how many holders it would lock out', async ({ site }) => {
  const pods = () =>
    site.kubectl.run('get', 'pods', '-l', 'holdfast.dev/harness', '--output=jsonpath={.items[*].metadata.uid}');
  const before = await pods();
  await site.kubectl.patch('harness/main', { spec: { runtime: { limits: { runTimeout: '11m' } } } });
  const { upgrade } = await site.waitForStatus('harness', 'main', ({ state }) => state === 'UpgradeBlocked');
  expect(upgrade).toEqual({ lockedOutHolders: 30, uncopiedHolders: 0, refusingPeers: 2 });
  await site.kubectl.patch('harness/main', { spec: { runtime: { limits: { runTimeout: '10m' } } } });
  await settled(site, 3);
  expect(await pods()).toBe(before);
});

test('a move whose source, target or operator is killed ends with one copy in use', async ({ site }) => {
  const name = busy[2]!;
  for (const victim of ['source', 'target', 'operator']) {
    const source = (await site.status('holder', name)).pod!;
    const target = source === 'main-2' ? 'main-0' : 'main-2';
    // A move lets a started run finish, which holds it open for the kill.
    await site.kubectl.run('annotate', `agent/tick-${name}`, 'holdfast.dev/paused-');
    await site.waitForStatus('agent', `tick-${name}`, ({ state }) => state === 'Running');
    await site.kubectl.run('annotate', '--overwrite', `holder/${name}`, `holdfast.dev/move-to=${target}`);
    await site.waitForStatus('holder', name, ({ move, pod }) => move ?? pod === target);
    const operators = (await site.pods()).map(({ metadata }) => metadata!.name!).filter((pod) => /operator/.test(pod));
    await site.deletePods({ source: [source], target: [target], operator: operators }[victim]!, '--now');

    await site.waitForStatus(
      'holder',
      name,
      ({ pod, move, state }) => pod === target && !move && state === 'Consented',
    );
    await site.kubectl.run('annotate', `agent/tick-${name}`, 'holdfast.dev/paused=true');
    await settled(site, 3);
    const { items } = await site.kubectl.get<any>('pvc');
    const naming = items.filter(({ metadata }: any) =>
      JSON.stringify(metadata.annotations).includes(people.get(name)!.publicKey.slice(8)),
    );
    expect(naming.map(({ metadata }: any) => metadata.name)).toEqual([`volume-${target}`]);
    await expectNote(site, name);
  }
}, 600_000);

test('after an uninstall, a restore from a backup and re-creating every object, each folder is found', async ({
  site,
}) => {
  const before = await homes(site);
  const sample = ['main-0', 'main-1', 'main-2'].map((pod) => before.find(([, home]) => home === pod)![0]!);
  const notes = await Promise.all(sample.map(noteOf));
  // For the next test. A gateway grows its file system when it starts.
  await site.kubectl.patch('harness/main', { spec: { storage: { size: '2Gi' } } });
  await site.kubectl.run('wait', 'pvc', '--all', '--for=jsonpath={.status.capacity.storage}=2Gi', '--timeout=60s');
  const { items } = await site.kubectl.get<any>('harnesses,holders,agents');
  const manifests = items.map(({ apiVersion, kind, metadata: { name }, spec }: any) => ({
    apiVersion,
    kind,
    metadata: { name },
    spec,
  }));
  await uninstallChart(site.kubectl);
  await site.kubectl.run('delete', 'harnesses,holders,agents', '--all', '--wait=false');
  await site.kubectl.run('wait', 'pod/main-0', 'pod/main-1', 'pod/main-2', '--for=delete', '--timeout=120s');

  // A new claim, with none of the old one's labels or annotations, over a copy of its bytes.
  const backup = join(site.dir, 'backup.img');
  const { spec } = await site.kubectl.get<any>('pvc/volume-main-1');
  await execa('cp', ['--sparse=always', await site.cluster.volumeFile(site.namespace, 'volume-main-1'), backup]);
  await site.kubectl.run('delete', 'pvc/volume-main-1');
  await site.kubectl.apply([
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'volume-main-1' },
      spec: { ...spec, volumeName: undefined },
    },
  ]);
  const restored = await waitFor('the new volume', () => site.cluster.volumeFile(site.namespace, 'volume-main-1'));
  await execa('cp', ['--sparse=always', backup, restored]);

  await site.installChart();
  await site.kubectl.apply(manifests);
  await every(site, 'holder', ({ state }) => state === 'AwaitingWallet');
  expect(await homes(site)).toEqual(before);
  await Promise.all(sample.map((name) => consent(site, name)));
  expect(await Promise.all(sample.map(noteOf))).toEqual(notes);
}, 600_000);

test('a volume that grew is used, and a purge destroys one folder', async ({ site }) => {
  const port = await site.forward('deployment/holdfast-operator', 8080);
  const sizes = async () => [
    ...(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).matchAll(
      /^holdfast_disk_size_bytes.* (\d+)$/gm,
    ),
  ];
  await waitFor(
    'three larger file systems',
    async () => (await sizes()).filter(([, bytes]) => Number(bytes) > 1.5 * 2 ** 30).length === 3,
  );

  const { publicKey } = people.get('h29')!;
  await site.publisher.run('holder', 'purge', 'h29', '--yes', '-n', site.namespace);
  await site.kubectl.apply([
    {
      apiVersion: 'holdfast.dev/v1alpha1',
      kind: 'Holder',
      metadata: { name: 'h29' },
      spec: { harness: 'main', publicKey },
    },
  ]);
  await site.waitForStatus('holder', 'h29', ({ state }) => state === 'AwaitingConsent');
});
