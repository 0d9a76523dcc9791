import { randomBytes } from 'node:crypto';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { endorseLedger } from '../api/ledger-key.ts';
import type { LedgerEvent } from '../api/ledger.ts';
import { HolderRecord, type RecordOptions } from './holder-record.ts';

/** A record whose state is the list of its events. */
export type ListRecord = HolderRecord<{ seen: unknown[] }, unknown>;
type Options = RecordOptions<{ seen: unknown[] }, unknown>;

export const reduce: Options['reduce'] = (state, event) => void state.seen.push(event);

export async function createRecord(dir: string, more: Partial<Options> = {}, holder = generateSigningKey()) {
  const options: Options = { dir, folderKey: randomBytes(32), reduce, ledgerReaders: [], ...more };
  const endorsement = await endorseLedger(options.folderKey, holder);
  const record: ListRecord = await HolderRecord.create({ ...options, initial: { seen: [] }, endorsement });
  return {
    record,
    holder,
    options,
    reopen: (changes: Partial<Options> = {}) => HolderRecord.open({ ...options, ...changes }),
  };
}

export function decision(more: Partial<Extract<LedgerEvent, { kind: 'decision' }>> = {}): LedgerEvent {
  return {
    kind: 'decision',
    agent: 'Inbox triage',
    run: 'run-1',
    tool: 'mail.send',
    args: { to: 'bob@example.com' },
    unattended: true,
    verdict: 'allow',
    allowed: true,
    rule: 'inside-mail',
    authority: 'holder',
    policyDigest: 'ab'.repeat(32),
    ...more,
  };
}

export function decisions(count: number): LedgerEvent[] {
  return Array.from({ length: count }, (_, n) => decision({ args: { n } }));
}

export async function allLines({ ledger }: ListRecord): Promise<string[]> {
  const all: string[] = [];
  for (let page = await ledger.read(0, 700); page.lines.length > 0; page = await ledger.read(page.last, 700)) {
    all.push(...page.lines);
  }
  return all;
}
