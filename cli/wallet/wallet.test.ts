import { copyFileSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { Wallet } from './wallet.ts';

const home = useHome();
const fixture = (name: string) => new URL(`fixtures/${name}.json`, import.meta.url).pathname;
const publicKey = 'ed25519:Ob6UBy-zgZmlZ4zBgIN-3qlqsV_BE2ZrzDCdjdGUTEc';
const folderKey = 'gYhXwRFVU7nFabLzZGjqPtRH10hoz7hrupCJdnUtCIo';

test.each(['wallet-v1', 'wallet-v1-locked'])('%s opens, and gives the keys that it always gave', async (name) => {
  process.env.HOLDFAST_PASSPHRASE = 'café au lait'.normalize('NFD');
  const wallet = await Wallet.open({ wallet: fixture(name) });
  expect(wallet.key.publicKey).toBe(publicKey);
  const [enrolment] = wallet.enrolments;
  expect(wallet.folderKey(enrolment.consent).toString('base64url')).toBe(folderKey);
  expect(wallet.madeEnrolmentId(enrolment, enrolment.consent.enrolment)).toBe(true);
});

test('a new wallet is private to its owner, and never replaces another', async () => {
  const made = await holdfastJson('wallet', 'init');
  expect(statSync(made.path).mode & 0o777).toBe(0o600);
  expect((await holdfast('wallet', 'init')).code).toBe(1);
  expect((await holdfast('wallet', 'restore', fixture('wallet-v1'))).stderr).toContain('is another wallet');
  expect((await holdfast('wallet', 'backup', made.path)).code).toBe(1);
  expect(await holdfastJson('wallet', 'show')).toMatchObject(made);
  expect(readdirSync(home())).toEqual(['wallet.json']);
});

test.each([
  ['newer', (text: string) => text.replace('"version": 1', '"version": 2'), 'newer than this Holdfast'],
  ['cut short', (text: string) => text.slice(0, 130), 'is damaged'],
  ['empty', () => '', 'is damaged'],
])('a wallet that is %s is refused, left untouched and not quoted', async (_, spoil, words) => {
  const original = readFileSync(fixture('wallet-v1'), 'utf8');
  writeFileSync(home('wallet.json'), spoil(original));
  const { code, stderr } = await holdfast('wallet', 'passphrase', '--remove');
  expect([code, stderr]).toEqual([1, expect.stringContaining(words)]);
  expect(stderr).not.toContain(JSON.parse(original).seed.slice(0, 8));
  expect(readFileSync(home('wallet.json'), 'utf8')).toBe(spoil(original));
});

test('a passphrase hides the seed and the terms, and stays on through a write', async () => {
  await holdfast('wallet', 'restore', fixture('wallet-v1'));
  process.env.HOLDFAST_NEW_PASSPHRASE = 'correct horse';
  await holdfastJson('wallet', 'passphrase');
  expect(await holdfast('wallet', 'show')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('HOLDFAST_PASSPHRASE'),
  });
  process.env.HOLDFAST_PASSPHRASE = 'wrong horse';
  expect(await holdfast('wallet', 'show')).toMatchObject({ code: 1, stderr: expect.stringContaining('does not open') });

  process.env.HOLDFAST_PASSPHRASE = 'correct horse';
  const wallet = await Wallet.open({ wallet: home('wallet.json') });
  await wallet.update(wallet.enrolments[0], (current) => current);
  expect(Object.keys(JSON.parse(readFileSync(wallet.path, 'utf8')))).toEqual(['format', 'version', 'salt', 'locked']);
});

test('writers that race lose no update, and a linked wallet stays a link', async () => {
  copyFileSync(fixture('wallet-v1'), home('real.json'));
  symlinkSync(home('real.json'), home('wallet.json'));
  const wallets = await Promise.all(Array.from({ length: 8 }, () => Wallet.open({ wallet: home('wallet.json') })));
  await Promise.all(
    wallets.map((wallet, index) => {
      const another = { ...wallet.enrolments[0], harness: `harness-${index}` };
      return wallet.update(another, () => another);
    }),
  );
  expect((await Wallet.open({ wallet: home('real.json') })).enrolments).toHaveLength(9);
  expect(lstatSync(home('wallet.json')).isSymbolicLink()).toBe(true);
});
