import { once } from 'node:events';
import { expect, test } from '@jest/globals';
import { execaNode } from 'execa';
import { DAY } from '../../crds/duration.ts';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { holdfast, start, useHome } from '../terminal.fixture.ts';
import { Wallet } from '../wallet/wallet.ts';
import { usePod, type ScriptedPod } from './pod.fixture.ts';

const home = useHome();
let pod: ScriptedPod;
usePod((started) => (pod = started));

async function ageConsent(days: number): Promise<void> {
  const wallet = await Wallet.open({ wallet: home('wallet.json') });
  await wallet.update(wallet.enrolments[0], (current: any) => {
    current.consent.issuedAt -= days * DAY;
    current.consent.expiresAt -= days * DAY;
    pod.consent = current.consent;
    return current;
  });
}

test('serve restores a lost consent after the pod restarts, and announces each ask once', async () => {
  await pod.enrol();
  const given = pod.consent;
  const { output, finished } = start('wallet', 'serve');
  const said = (words: string) => waitFor(words, () => output.stdout.includes(words));
  pod.propose();
  await said('Agent "Inbox triage"');

  await pod.boot();
  pod.change({ phase: 'AwaitingWallet' });
  await said('restored');
  pod.propose({ name: 'Second' });
  await said('Agent "Second"');
  process.emit('SIGINT');

  expect((await finished).code).toBe(0);
  expect(output.stdout.match(/Inbox triage/g)).toHaveLength(1);
  expect(pod.consent).toEqual(given);
  expect(pod.sent('consent')[1]).toMatchObject({ create: false, acceptRestore: false, ledgerHead: pod.head });
});

test('serve stops cleanly on SIGTERM, also after it has written the wallet', async () => {
  await pod.enrol();
  pod.change({ head: { seq: 2, hash: 'two' } });
  const main = new URL('../main.ts', import.meta.url).pathname;
  const serving = execaNode(main, ['wallet', 'serve', '--wallet', home('wallet.json')], { reject: false });
  await once(serving.stdout, 'data');
  serving.kill('SIGTERM');
  expect(await serving).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('in force') });
});

test('serve renews a consent in its last month, on the same terms', async () => {
  await pod.enrol();
  await ageConsent(59);
  await holdfast('wallet', 'serve', '--once');
  expect(pod.sent('consent')).toHaveLength(1);

  await ageConsent(2);
  const { issuedAt, expiresAt, ...terms } = pod.consent;
  expect((await holdfast('wallet', 'serve', '--once')).stdout).toContain('renewed');
  expect(pod.consent).toMatchObject(terms);
  expect(pod.consent.expiresAt).toBeGreaterThan(expiresAt + 60 * DAY);
  expect(pod.consent.issuedAt).toBeGreaterThan(issuedAt);
});

test.each([
  ['it expired', () => ageConsent(91), 'AwaitingWallet'],
  ['this wallet revoked it', () => holdfast('revoke'), 'AwaitingWallet'],
  ['another copy of the wallet revoked it', () => undefined, 'Revoked'],
  ['the folder is gone', () => undefined, 'AwaitingConsent'],
  ['the record was rolled back', () => undefined, 'RolledBack'],
])('serve gives no consent back when %s', async (_, prepare, phase) => {
  await pod.enrol();
  await prepare();
  pod.change({ phase });
  expect((await holdfast('wallet', 'serve', '--once')).code).toBe(1);
  expect(pod.sent('consent')).toHaveLength(1);
});

test('a revocation that cannot reach the pod says so, and still stops this wallet from serving', async () => {
  await pod.enrol();
  await pod.stop();
  expect(await holdfast('revoke')).toMatchObject({ code: 1, stderr: expect.stringContaining('NOT told') });
  expect((await holdfast('wallet', 'serve', '--once')).stderr).toContain('You revoked');
});
