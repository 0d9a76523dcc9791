import { randomBytes } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { waitFor } from '../e2e/cluster/wait.ts';
import type { Person } from '../e2e/support/person.ts';
import { scenario } from '../e2e/support/scenario.fixture.ts';
import { tarOf } from './holder/pod.fixture.ts';

const { beforeAll, test } = scenario('commands');
const name = 'Tri du café';
let alice: Person;

beforeAll(async ({ site }) => {
  alice = await site.addHolder('alice');
  await alice.run('wallet', 'backup', 'early-backup.json');
  await site.consent(alice);
  await alice.write('agent.yaml', await site.agent(alice, 'source', { 'spec.trigger': undefined }));
  await alice.run('agent', 'export', 'agent.yaml', name);
  await alice.run('agent', 'push', name);
});

test('doctor boots a probe on a block volume, and leaves nothing behind', async ({ site }) => {
  const { checks } = await site.publisher.json<any>('doctor', '-n', site.namespace, '--probe');
  expect(checks.at(-1)).toMatchObject({ check: 'Probe', result: 'ok' });
  await waitFor('the probe to go', async () => !(await site.kubectl.run('get', 'pods,pvc')).includes('probe'));
});

test("diagnose reads a pod's events, which name no private agent", async ({ site }) => {
  const text = await site.publisher.run('diagnose', '-n', site.namespace);
  expect(text).toMatch(/Consented +alice/);
  expect(text).not.toContain(name);
});

test('a pushed agent runs when asked, and its history outlives it', async () => {
  const [{ run }] = await alice.json<any>('agent', 'run', name, '--wait');
  await alice.run('folder', 'export', 'folder.tar');
  await alice.run('agent', 'rm', name, '--yes');
  expect(await alice.json('agent', 'list')).toEqual([]);
  expect(await alice.json('agent', 'runs', name)).toMatchObject([{ id: run, outcome: 'Succeeded' }]);
  expect(await alice.run('agent', 'logs', name)).toContain('Triage the inbox.');
});

test('a wallet restored from before it consented finds its folder', async ({ site }) => {
  await rm(alice.wallet);
  await alice.run('wallet', 'restore', 'early-backup.json');
  await site.consent(alice);
  expect(await alice.json('agent', 'runs', name)).toHaveLength(1);
});

test('a folder that was exported and destroyed comes back with its agents and history', async ({ site }) => {
  await alice.run('folder', 'destroy', '--yes');
  await site.consent(alice);
  expect((await alice.attempt('agent', 'runs', name)).exitCode).toBe(1);
  await alice.run('folder', 'import', 'folder.tar', '--yes');
  await alice.run('folder', 'export', 'again.tar');
  const sizeOf = async (file: string) => (await readFile(join(alice.dir, file))).length;
  expect(await sizeOf('again.tar')).toBe(await sizeOf('folder.tar'));
});

test('a large file crosses the port-forward and the relay whole, both ways', async () => {
  const large = randomBytes(24 * 2 ** 20).toString('hex');
  const entries = [
    { name: 'holdfast-folder.json', text: '{"version":1}' },
    { name: `agents/${name}/state/large.txt`, text: large },
  ];
  await writeFile(join(alice.dir, 'large.tar'), await tarOf(entries));
  await alice.run('folder', 'import', 'large.tar', '--yes');
  const pulled = await readFile(join(await alice.pull(name), 'state/large.txt'), 'utf8');
  expect(pulled === large).toBe(true);
});
