import { Option, type Command } from 'commander';
import { publicKey, wholeNumber, withWalletOptions } from '../options.ts';
import type { SignOptions } from './sign.ts';

export function register(program: Command): void {
  withWalletOptions(program.command('sign'))
    .description('sign the Agents, Harnesses and fronts in manifests, in place')
    .argument('<paths...>', 'manifests, or folders of them')
    .addOption(new Option('--any-holder', 'let every holder who trusts this key run the agents').conflicts('holderKey'))
    .option(
      '--holder-key <key>',
      "the one holder who may (default: the Holder in these files, or the wallet's own)",
      publicKey,
    )
    .option('--serial <number>', 'the serial of runtimes and fronts (default: the time in seconds)', wholeNumber)
    .option('--stale', 'leave alone what this key has signed as it is now')
    .addOption(
      new Option('--check', 'change nothing; fail unless every signature holds').conflicts([
        'anyHolder',
        'serial',
        'stale',
      ]),
    )
    .option('--signer <key>', 'with --check: the key that must have signed', publicKey)
    .action(async (paths: string[], options: SignOptions) => (await import('./sign.ts')).sign(paths, options));
}
