import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { WalletOptions } from '../options.ts';

export function walletPath({ wallet }: WalletOptions): string {
  return resolve(wallet || join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'holdfast', 'wallet.json'));
}
