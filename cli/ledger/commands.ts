import { InvalidArgumentError, Option, type Command } from 'commander';
import type { LedgerHead } from '../../gateway/api/ids.ts';
import { ledgerKinds } from '../../gateway/api/ledger.ts';
import { publicKey, repeated, wholeNumber, withHolderOptions } from '../options.ts';
import type { LedgerOptions } from './show-ledger.ts';

function head(text: string): LedgerHead {
  const [, seq, hash] = /^(\d{1,15}):([0-9a-f]{64})$/.exec(text) ?? [];
  if (!hash) throw new InvalidArgumentError("A head is SEQ:HASH, as in the Holder's status.ledger.");
  return { seq: Number(seq), hash };
}

export function register(program: Command): void {
  withHolderOptions(program.command('ledger'))
    .description('list and verify decisions, runs and consents, from the pod or from shipped files')
    .argument('[files...]', 'shipped JSON lines, plain or .gz; - is standard input')
    .option('--verify', 'list nothing; for files, no wallet is needed')
    .addOption(new Option('--kind <kind>', 'only entries of this kind').choices(ledgerKinds))
    .option('--agent <name>', 'only this agent')
    .option('--run <id>', 'only this run')
    .option('--tool <glob>', 'only these tools, such as "mail.*"')
    .addOption(new Option('--verdict <verdict>', 'only this verdict of policy').choices(['allow', 'ask', 'deny']))
    .option('--since <time>', 'from this RFC 3339 time, or this long ago, such as 2h')
    .option('--until <time>', 'up to this time, or this long ago')
    .option('--tail <count>', 'only the last entries that match', wholeNumber)
    .option('--holder <key>', 'files: only this holder', publicKey)
    .option('--after <seq>', 'files: entries up to this one were discarded', wholeNumber)
    .option('--head <seq:hash>', "files: must reach this head, from the Holder's status", repeated(head))
    .action(async (files: string[], options: LedgerOptions) => {
      await (await import('./show-ledger.ts')).showLedger(files, options);
    });
}
