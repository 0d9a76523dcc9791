import { once } from 'node:events';
import type { LedgerHead } from '../../gateway/api/ids.ts';
import { LedgerReader, type LedgerReport } from '../../gateway/api/ledger-reader.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';
import { Refusal, UsageError } from '../failure.ts';
import type { HolderOptions } from '../options.ts';
import { jsonText, note, print } from '../output.ts';
import { formatTime } from '../time-text.ts';
import { visibleLine } from '../visible-text.ts';
import { describeEntry, describeProblem } from './describe.ts';
import { filterOf, type FilterOptions } from './filter.ts';
import { readPodLedger, type EntrySink } from './pod-ledger.ts';
import { readShippedLedger } from './shipped-ledger.ts';

export interface LedgerOptions extends HolderOptions, FilterOptions {
  verify?: boolean;
  tail?: number;
  holder?: string;
  after?: number;
  head?: LedgerHead[];
}

async function readLedger(files: string[], options: LedgerOptions, sink: EntrySink): Promise<LedgerReport> {
  const { holder, after, head: heads } = options;
  if (files.length === 0) {
    if ((holder ?? after ?? heads) !== undefined) {
      throw new UsageError('--holder, --after and --head are for shipped files. Name one, or - for standard input.');
    }
    const { withSession } = await import('../holder/session.ts');
    return withSession(options, ({ client, wallet }) => readPodLedger(client, wallet.key, sink));
  }
  // Anyone can verify. Only reading takes a key.
  const wallet = options.verify ? undefined : await (await import('../wallet/wallet.ts')).Wallet.open(options);
  const reader = new LedgerReader({ key: wallet?.key, holder });
  await readShippedLedger(files, reader, sink);
  return reader.finish({ after, heads });
}

/** Prints as it goes, since a ledger may be larger than memory. */
class Listing {
  readonly #json: boolean;
  #holder: string | undefined;
  #printed = false;

  constructor(json: boolean) {
    this.#json = json;
  }

  async add(entries: LedgerEntry[]): Promise<void> {
    if (entries.length === 0) return;
    const text = this.#json
      ? (this.#printed ? ',\n' : '{"entries":[\n') + entries.map((entry) => jsonText(entry, 0)).join(',\n')
      : entries.map((entry) => this.#row(entry)).join('');
    this.#printed = true;
    if (!process.stdout.write(text)) await once(process.stdout, 'drain');
  }

  endJson(report: LedgerReport & { verified: boolean }): void {
    process.stdout.write(`${this.#printed ? '\n' : '{"entries":['}],${jsonText(report, 0).slice(1)}\n`);
  }

  #row(entry: LedgerEntry): string {
    const heading = entry.holder === this.#holder ? '' : `Holder ${entry.holder}\n`;
    this.#holder = entry.holder;
    return `${heading}${String(entry.seq).padStart(7)}   ${formatTime(entry.at)}   ${visibleLine(describeEntry(entry))}\n`;
  }
}

function summaryOf({ ledgers, unreadable, otherLines, problems }: LedgerReport): string[] {
  const lines = ledgers.map(({ holder, entries, first, head, duplicates }) => {
    const repeats = duplicates > 0 ? `, and ${duplicates} repeated` : '';
    return `${holder}: ${entries} signed, from ${first} to head ${head.seq}:${head.hash}${repeats}.`;
  });
  if (unreadable > 0) lines.push(`Entries that this wallet cannot decrypt: ${unreadable}.`);
  if (otherLines > 0) lines.push(`Lines that are not ledger entries: ${otherLines}.`);
  return [...lines, ...problems.map(describeProblem)].map(visibleLine);
}

export async function showLedger(files: string[], options: LedgerOptions): Promise<void> {
  const { verify, tail } = options;
  const wanted = filterOf(options, Date.now());
  const listing = new Listing(options.output === 'json');
  let last: LedgerEntry[] = [];
  const report = await readLedger(files, options, async (entries) => {
    if (verify) return;
    if (tail === undefined) return listing.add(entries.filter(wanted));
    last = last.concat(entries.filter(wanted));
    last.splice(0, last.length - tail);
  });
  await listing.add(last);

  const isEmpty = files.length > 0 && report.ledgers.length === 0;
  const verified = report.problems.length === 0 && !isEmpty;
  if (options.output === 'json') listing.endJson({ verified, ...report });
  else summaryOf(report).forEach((line) => (verify ? print : note)(line));
  if (report.problems.length > 0) throw new Refusal('The ledger does not verify.');
  if (isEmpty)
    throw new Refusal(`There are no ledger entries${options.holder ? ' of that holder' : ''} in ${files.join(', ')}.`);
  if (options.output !== 'json') (verify ? print : note)('The ledger verifies.');
}
