import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { DAY } from '../../crds/duration.ts';
import { runtimeConfiguration } from '../../egress/identity/configuration.fixture.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { GatewayRefusal } from '../../gateway/api/rpc.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { formatInvitation } from './invitation.ts';
import { usePod, type ScriptedPod } from './pod.fixture.ts';

const home = useHome();
let pod: ScriptedPod;
usePod((started) => (pod = started));

const refusal = (words: string | RegExp) => ({ code: 1, stderr: expect.stringMatching(words) });
const agree = (...flags: string[]) => holdfast('consent', ...pod.flags, '--allow-simulated', '--yes', ...flags);
const upgraded = { auditors: [generateSigningKey().publicKey] };

test('a wallet that was not told to allow simulation sends nothing at all', async () => {
  await holdfast('wallet', 'init');
  expect(await holdfast('consent', ...pod.flags, '--yes')).toMatchObject(refusal('--allow-simulated'));
  expect(pod.calls).toEqual([]);
});

test.each([
  ['there is nobody to ask', [], 2],
  ['it is a dry run', ['--dry-run'], 0],
  ['the pod has another identity than the one named', ['--yes', '--identity', 'f'.repeat(64)], 1],
])('no key is sent when %s', async (_, flags, code) => {
  await holdfast('wallet', 'init');
  expect((await holdfast('consent', ...pod.flags, '--allow-simulated', ...flags)).code).toBe(code);
  expect(pod.sent('consent')).toEqual([]);
});

test('the folder is asked for once, and its key is never stored', async () => {
  await pod.enrol();
  expect((await holdfast('consent', '--yes')).stderr).toContain('Nothing has changed');
  const [first, second] = pod.sent('consent');
  expect([first.create, second.create]).toEqual([true, false]);
  expect(second).toMatchObject({ folderKey: first.folderKey, ledgerHead: pod.head });
  expect(pod.consent.expiresAt - pod.consent.issuedAt).toBe(90 * DAY);
  expect(readFileSync(home('wallet.json'), 'utf8')).not.toContain(first.folderKey);
});

async function restoreOlderWallet() {
  await pod.enrol('--agent-publisher', upgraded.auditors[0]);
  const backup = readFileSync(home('wallet.json'));
  writeFileSync(home('policy.yaml'), 'default: deny\n');
  await holdfastJson('consent', '--yes', '--policy', home('policy.yaml'), '--drop-publisher', upgraded.auditors[0]);
  writeFileSync(home('wallet.json'), backup);
}

test('a wallet from an older backup keeps the terms that were set since, and shows them', async () => {
  await restoreOlderWallet();
  expect((await holdfast('consent', '--yes')).stderr).not.toContain('Nothing has changed');
  expect(pod.consent).toMatchObject({ policy: { default: 'deny' }, publishers: [] });
});

test('it takes no terms from a pod that it does not trust yet, and says so', async () => {
  await restoreOlderWallet();
  await pod.boot(upgraded);
  pod.change({
    consent: { ...pod.consent, publishers: [{ key: generateSigningKey().publicKey, runtimes: true, agents: true }] },
  });
  expect((await holdfast('consent', '--yes')).stderr).toContain('another copy of your wallet');
  expect(pod.consent.publishers).toMatchObject([{ key: upgraded.auditors[0] }]);
});

test('it leaves a later consent to the copy that gave it, and warns before that ends', async () => {
  await restoreOlderWallet();
  pod.change({ consent: { ...pod.consent, expiresAt: Date.now() + DAY } });
  expect((await holdfast('wallet', 'serve', '--once')).stderr).toContain('To renew it from here');
  expect(pod.sent('consent')).toHaveLength(2);
});

test('a folder that went missing is not made again, unless the holder says so', async () => {
  await pod.enrol();
  pod.change({ enrolment: undefined, phase: 'AwaitingConsent' });
  expect(await agree()).toMatchObject(refusal('does not have your folder'));
  expect(pod.sent('consent')).toHaveLength(1);

  await agree('--new-folder');
  const [first, second] = pod.sent('consent');
  expect(second.create).toBe(true);
  expect(second.ledgerHead).toBeUndefined();
  expect(second.folderKey).not.toBe(first.folderKey);
});

test('a backup from before the first consent finds the folder again', async () => {
  await holdfast('wallet', 'init');
  await holdfast('wallet', 'backup', home('backup.json'));
  await agree();
  rmSync(home('wallet.json'));
  await holdfast('wallet', 'restore', home('backup.json'));
  await agree();
  const [first, second] = pod.sent('consent');
  expect(second).toMatchObject({ folderKey: first.folderKey, create: false });
});

test("a harness that claims another harness's folder gets no key, unless the holder says that it moved", async () => {
  await pod.enrol();
  expect(await agree('--harness', 'other')).toMatchObject(refusal('did not make for team/other'));
  expect(pod.sent('consent')).toHaveLength(1);
  await agree('--harness', 'other', '--moved-from', 'team/main');
  expect(pod.sent('consent')[1].folderKey).toBe(pod.sent('consent')[0].folderKey);
});

test('a changed runtime is sent nothing until the holder has seen the difference', async () => {
  await pod.enrol();
  await pod.boot(upgraded);
  pod.calls = [];
  expect(await holdfast('asks')).toMatchObject(refusal('does not cover this pod'));
  expect(await holdfast('wallet', 'serve', '--once')).toMatchObject({ code: 1 });
  expect(pod.calls).toEqual([]);

  const { stderr } = await agree();
  expect(stderr).toMatch(/- Auditors +None/);
  expect(stderr).toMatch(new RegExp(`\\+ Auditors +${upgraded.auditors[0]} can read your ledger`));
  expect(pod.consent.identities).toEqual([pod.identity]);
});

test('the screen names an upstream outside the VM, and keeps its text from acting on the terminal', async () => {
  pod.peers[0].upstream = { url: 'https://api.example.com/\u001b[2J\nAuditors None', outside: true };
  await holdfast('wallet', 'init');
  const { stderr } = await agree();
  expect(stderr).toContain('https://api.example.com/\\u{1b}[2J\\nAuditors None, which CAN READ them');
  expect(stderr).toContain('SIMULATED');
});

test('consent in advance covers the next runtime', async () => {
  const next = runtimeConfiguration(upgraded);
  writeFileSync(
    home('next.yaml'),
    JSON.stringify({ kind: 'Harness', metadata: { name: 'main' }, spec: { runtime: next.runtime } }),
  );
  await pod.enrol('--next', home('next.yaml'));
  await agree();
  expect(pod.consent.identities).toEqual([pod.identity, measure(next).digest]);
  await pod.boot(upgraded);
  expect((await holdfast('asks')).code).toBe(0);
});

test("a publisher's newer runtime is covered, and an older one is not", async () => {
  const key = generateSigningKey();
  await pod.boot({}, { key, serial: 5 });
  await pod.enrol('--publisher', key.publicKey);
  await pod.boot(upgraded, { key, serial: 6 });
  expect((await holdfast('asks')).code).toBe(0);

  await pod.boot(upgraded, { key, serial: 4 });
  expect(await holdfast('asks')).toMatchObject(refusal('lower serial'));
  expect(await agree()).toMatchObject(refusal('--min-serial 4'));
});

test('a policy and publishers last from one consent to the next, until they are reset', async () => {
  const { publicKey } = generateSigningKey();
  writeFileSync(home('policy.yaml'), 'rules:\n  - {name: no-send, tool: mail.send, verdict: deny}\n');
  await pod.enrol('--policy', home('policy.yaml'), '--agent-publisher', publicKey);
  expect((await agree()).stderr).toContain('Deny mail.send (no-send)');
  expect(pod.consent).toMatchObject({ publishers: [{ key: publicKey, agents: true, runtimes: false }] });
  await agree('--reset');
  expect(pod.consent.publishers).toEqual([]);
  expect(pod.consent.policy).toBeUndefined();
});

test('the wallet keeps the newest head through a rollback, until the restore is accepted', async () => {
  await pod.enrol();
  const newest = { seq: 9, hash: 'nine' };
  pod.change({ head: newest });
  await holdfast('asks');
  pod.change({ head: { seq: 4, hash: 'four' }, phase: 'RolledBack' });

  expect(await agree()).toMatchObject(refusal('--accept-restore'));
  expect((await agree('--accept-restore')).code).toBe(0);
  expect(pod.sent('consent').slice(1)).toMatchObject([
    { ledgerHead: newest },
    { ledgerHead: newest, acceptRestore: true },
  ]);
  expect((await holdfastJson('wallet', 'show')).enrolments[0].ledgerHead).toEqual(pod.head);
});

test('consent waits for the pod to be told of the holder', async () => {
  pod.script.overview = () => {
    delete pod.script.overview;
    throw new GatewayRefusal('NotPlaced', 'Not placed.');
  };
  await pod.enrol();
  expect(pod.phase).toBe('Consented');
});

const link = (changes: object = {}) =>
  formatInvitation({
    relay: pod.address,
    namespace: 'team',
    harness: 'main',
    identity: pod.identity,
    runtimePublishers: [],
    agentPublishers: [],
    ...changes,
  });

test('join makes a wallet, prints the Holder, and consents with the publishers of the link', async () => {
  const { publicKey } = generateSigningKey();
  const invitation = link({ agentPublishers: [publicKey] });
  const first = await holdfastJson('join', invitation, '--name', 'bob');
  expect(first.holder).toMatchObject({
    metadata: { name: 'bob', namespace: 'team' },
    spec: { publicKey: first.publicKey },
  });
  expect(pod.calls).toEqual([]);

  expect(await holdfastJson('join', invitation, '--allow-simulated', '--yes')).toMatchObject({
    publicKey: first.publicKey,
    phase: 'Consented',
  });
  expect(pod.consent.publishers).toEqual([{ key: publicKey, agents: true, runtimes: false }]);
});

test('join refuses a pod that the invitation does not describe', async () => {
  expect(await holdfast('join', link({ identity: 'f'.repeat(64) }), '--allow-simulated', '--yes')).toMatchObject(
    refusal('not the one'),
  );
  expect(pod.calls).toEqual([]);
});

test.each([
  ['cut short', (whole: string) => whole.slice(0, -5), 'not a whole invitation'],
  ['a web address', () => 'https://example.com/', 'not a whole invitation'],
  ['from a newer release', (whole: string) => whole.replace('/v1/', '/v2/'), 'newer Holdfast'],
])('a link that is %s is refused', async (_, spoil, words) => {
  expect(await holdfast('join', spoil(link()))).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});
