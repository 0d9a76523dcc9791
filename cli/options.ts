import { InvalidArgumentError, Option, type Command } from 'commander';
import { outputOption, type OutputOptions } from './output.ts';
import { parseTime } from './time-text.ts';

export interface WalletOptions extends OutputOptions {
  wallet?: string;
}

export interface KubeOptions extends OutputOptions {
  namespace?: string;
  context?: string;
  kubeconfig?: string;
}

/** Which of the wallet's enrolments to use, and how to reach its pod if not the remembered way. */
export interface HolderOptions extends WalletOptions, KubeOptions {
  harness?: string;
  relay?: string;
}

export interface ConfirmOptions {
  yes?: boolean;
}

function walletOption(): Option {
  return new Option('--wallet <file>', 'the wallet (default: ~/.config/holdfast/wallet.json)').env('HOLDFAST_WALLET');
}

export function yesOption(): Option {
  return new Option('-y, --yes', 'do not ask before acting');
}

export function withWalletOptions(command: Command): Command {
  return command.addOption(walletOption()).addOption(outputOption());
}

export function withKubeOptions(command: Command): Command {
  return command
    .option('-n, --namespace <name>', 'the namespace')
    .option('--context <name>', 'the kubeconfig context')
    .option('--kubeconfig <file>', 'the kubeconfig file')
    .addOption(outputOption());
}

export function withHolderOptions(command: Command): Command {
  return withKubeOptions(
    command
      .addOption(walletOption())
      .option('--harness <name>', 'the harness, if there is more than one')
      .option('--relay <host:port>', 'reach the pod through this relay'),
  );
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function time(text: string): number {
  const parsed = parseTime(text);
  if (parsed !== undefined) return parsed;
  throw new InvalidArgumentError('It needs a date, a time and an offset, such as 2027-03-01T09:00:00Z.');
}

export function publicKey(text: string): string {
  if (/^ed25519:[\w-]{43}$/.test(text)) return text;
  throw new InvalidArgumentError('A public key is "ed25519:" and 43 characters, as "holdfast wallet show" prints it.');
}

/** For an option that may be given more than once. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}
