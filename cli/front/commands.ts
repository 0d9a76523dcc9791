import { once } from 'node:events';
import type { Command } from 'commander';
import { UsageError } from '../failure.ts';
import { wholeNumber, withWalletOptions } from '../options.ts';
import { note } from '../output.ts';
import type { ManifestCommandOptions } from './print-manifest.ts';

export function register(program: Command): void {
  const front = program
    .command('front')
    .description('make a model or MCP server an attested peer (runs in its pod)')
    .action(async () => {
      if (!process.env.HOLDFAST_INITDATA) {
        throw new UsageError('A front runs in its own pod. Print one with: holdfast front manifest FILE');
      }
      const stopped = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
      await (await import('../../egress/front/main.ts')).runFront({ env: process.env, stopped, log: note });
    });

  withWalletOptions(front.command('manifest'))
    .description('print a confidential pod for a model or tool, and its identity')
    .argument('<file>', 'the front, in YAML')
    .option('-n, --namespace <name>', 'the namespace')
    .option('--sign', "sign the identity with the wallet's key, as a publisher")
    .option('--serial <number>', "the signature's serial (default: the time in seconds)", wholeNumber)
    .action(async (file: string, options: ManifestCommandOptions) => {
      await (await import('./print-manifest.ts')).printManifest(file, options);
    });
}
