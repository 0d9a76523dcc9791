import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Refusal } from '../failure.ts';
import type { WalletOptions } from '../options.ts';
import { emit, table } from '../output.ts';
import { formatTime } from '../time-text.ts';
import { nameOfPlace } from './enrolment.ts';
import { walletPath } from './location.ts';
import { choosePassphrase } from './passphrase.ts';
import { Wallet } from './wallet.ts';

export interface PassphraseOptions extends WalletOptions {
  passphrase?: boolean;
}

export const BACKUP_ADVICE = 'Nobody can replace a lost wallet. Keep a copy elsewhere: holdfast wallet backup FILE';

export async function createWallet(options: PassphraseOptions): Promise<Wallet> {
  return Wallet.create(options, options.passphrase ? await choosePassphrase('HOLDFAST_PASSPHRASE') : undefined);
}

export async function initWallet(options: PassphraseOptions): Promise<void> {
  const { path, key } = await createWallet(options);
  emit(options, { publicKey: key.publicKey, path }, `Made ${path}\nPublic key: ${key.publicKey}\n${BACKUP_ADVICE}`);
}

export async function showWallet(options: WalletOptions): Promise<void> {
  const { path, key, hasPassphrase, enrolments } = await Wallet.open(options);
  emit(options, { publicKey: key.publicKey, path, hasPassphrase, enrolments }, () =>
    table([
      ['Public key', key.publicKey],
      ['File', `${path} (${hasPassphrase ? 'with' : 'no'} passphrase)`],
      ...enrolments.map((enrolment) => {
        const { revokedAt, consent } = enrolment;
        const standing = revokedAt ? `revoked ${formatTime(revokedAt)}` : `until ${formatTime(consent.expiresAt)}`;
        return ['Consent', `${nameOfPlace(enrolment)}, ${consent.platformClass}, ${standing}`];
      }),
    ]),
  );
}

export async function changePassphrase(options: WalletOptions & { remove?: boolean }): Promise<void> {
  const wallet = await Wallet.open(options);
  await wallet.protect(options.remove ? undefined : await choosePassphrase('HOLDFAST_NEW_PASSPHRASE'));
  const done = options.remove ? 'Removed the passphrase.' : 'Set the passphrase. Earlier backups are as they were.';
  emit(options, { path: wallet.path, hasPassphrase: wallet.hasPassphrase }, done);
}

export async function backUpWallet(file: string, options: PassphraseOptions): Promise<void> {
  const wallet = await Wallet.open(options);
  const protection = options.passphrase ? await choosePassphrase('HOLDFAST_NEW_PASSPHRASE') : undefined;
  await wallet.copyTo(resolve(file), protection);
  const hasPassphrase = protection !== undefined || wallet.hasPassphrase;
  emit(
    options,
    { publicKey: wallet.key.publicKey, path: resolve(file), hasPassphrase },
    `Wrote ${file}. ${hasPassphrase ? 'It opens with its passphrase.' : 'Whoever has this file can act as you.'}`,
  );
}

export async function restoreWallet(file: string, options: WalletOptions): Promise<void> {
  const backup = await Wallet.open({ wallet: file });
  const path = walletPath(options);
  if (existsSync(path)) await addMissingEnrolments(await Wallet.open(options), backup);
  else await backup.copyTo(path);
  const { publicKey } = backup.key;
  emit(
    options,
    { publicKey, path },
    `Restored ${path}\nPublic key: ${publicKey}\nIf you joined a harness after this backup, join it again: your folder will be found.`,
  );
}

async function addMissingEnrolments(wallet: Wallet, backup: Wallet): Promise<void> {
  if (wallet.key.publicKey !== backup.key.publicKey) {
    throw new Refusal(`${wallet.path} is another wallet, and was left as it is. Restore elsewhere with --wallet FILE.`);
  }
  for (const enrolment of backup.enrolments) await wallet.update(enrolment, (current) => current ?? enrolment);
}
