import type { Command } from 'commander';
import type { ServeOptions } from '../holder/serve.ts';
import { withHolderOptions, withWalletOptions, type WalletOptions } from '../options.ts';
import type { PassphraseOptions } from './manage.ts';

const manage = () => import('./manage.ts');

export function register(program: Command): void {
  const wallet = program.command('wallet').description('make, keep and serve the file that holds your keys');

  withWalletOptions(wallet.command('init'))
    .description('make a wallet, for a holder, a publisher or an auditor')
    .option('--passphrase', 'encrypt it; the passphrase is asked for, or read from HOLDFAST_PASSPHRASE')
    .action(async (options: PassphraseOptions) => (await manage()).initWallet(options));

  withWalletOptions(wallet.command('show'))
    .description('print the public key, and what the wallet has consented to')
    .action(async (options: WalletOptions) => (await manage()).showWallet(options));

  withWalletOptions(wallet.command('passphrase'))
    .description('set or change the passphrase; it is asked for, or read from HOLDFAST_NEW_PASSPHRASE')
    .option('--remove', 'store the wallet without one')
    .action(async (options: WalletOptions) => (await manage()).changePassphrase(options));

  withWalletOptions(wallet.command('backup'))
    .description('copy the wallet to a new file')
    .argument('<file>')
    .option('--passphrase', 'give the copy its own; it is asked for, or read from HOLDFAST_NEW_PASSPHRASE')
    .action(async (file: string, options: PassphraseOptions) => (await manage()).backUpWallet(file, options));

  withWalletOptions(wallet.command('restore'))
    .description('put a backup in place; another wallet is never replaced')
    .argument('<file>')
    .action(async (file: string, options: WalletOptions) => (await manage()).restoreWallet(file, options));

  withHolderOptions(wallet.command('serve'))
    .description('stay running: restore a lost consent, renew it, and announce asks')
    .option('--once', 'look once and exit')
    .option('--notify <program>', 'run this with a fixed message when an ask arrives, such as notify-send')
    .action(async (options: ServeOptions) => (await import('../holder/serve.ts')).serveWallet(options));
}
