import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeEach, expect, test } from '@jest/globals';
import { signingKeyFromSeed } from '../../egress/keys/signing-key.ts';
import { LedgerReader } from '../../gateway/api/ledger-reader.ts';
import { allLines, createRecord, decision, decisions, type ListRecord } from '../../gateway/record/record.fixture.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { Wallet } from '../wallet/wallet.ts';
import { describeEntry } from './describe.ts';
import { readPodLedger } from './pod-ledger.ts';

const inHome = useHome();
const fixture = join(import.meta.dirname, 'fixtures/version-1.jsonl');
let made: Awaited<ReturnType<typeof createRecord>>;
let lines: string[];

function ship(texts: string[], name = 'shipped.jsonl'): string {
  const text = `${texts.join('\n')}\n`;
  writeFileSync(inHome(name), name.endsWith('.gz') ? gzipSync(text) : text);
  return inHome(name);
}

beforeEach(async () => {
  const auditor = await Wallet.create({ wallet: inHome('wallet.json') });
  mkdirSync(inHome('record'));
  made = await createRecord(inHome('record'), { ledgerReaders: [auditor.key.publicKey] });
  await made.record.commit(
    [],
    [
      { kind: 'run', agent: 'Inbox triage', run: 'run-1', phase: 'Started' },
      decision(),
      decision({ agent: 'Digest\n\u001b[2J', run: 'run-2', tool: 'bash', verdict: 'deny', allowed: false }),
    ],
  );
  await made.record.close();
  lines = await allLines(made.record);
});

test('an auditor learns why a call was allowed from the shipped lines alone', async () => {
  const { code, stdout, stderr } = await holdfast('ledger', ship(lines), '--tool', 'mail.*');
  expect(stdout).toMatch(
    /^Holder ed25519:\S+\n +2 +\S+Z +Allowed mail.send {"to":"bob@example.com"} for Inbox triage: allow by the holder's rule "inside-mail" \(policy abababababab\)\n$/,
  );
  expect([code, stderr]).toEqual([0, expect.stringContaining('The ledger verifies.')]);
});

test.each([
  [[], [1, 2, 3]],
  [['--kind', 'run'], [1]],
  [['--agent', 'Inbox triage', '--kind', 'decision'], [2]],
  [['--run', 'run-2'], [3]],
  [['--verdict', 'deny'], [3]],
  [
    ['--since', '1h', '--tail', '2'],
    [2, 3],
  ],
  [['--until', '2020-01-01'], []],
  [['--tail', '0'], []],
])('%j lists %j', async (filters, seqs) => {
  const { entries, verified } = await holdfastJson('ledger', ship(lines, 'shipped.jsonl.gz'), ...filters);
  expect([entries.map(({ seq }: any) => seq), verified]).toEqual([seqs, true]);
});

test('text from a holder or a model cannot act on the terminal, or forge a line', async () => {
  const { stdout } = await holdfast('ledger', ship(lines), '--tool', 'bash');
  expect([stdout.includes('\u001b'), stdout.trim().split('\n').length]).toEqual([false, 2]);
});

test('a fault is named with its place, and exits 1', async () => {
  const { code, stderr } = await holdfast('ledger', ship(lines.with(1, lines[1].replace('"body":"', '"body":"A'))));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/shipped.jsonl:2: edited.*\n.*entry 2 missing/)]);
});

test('verifying takes no wallet, and finds a dropped end when given the head', async () => {
  const { seq, hash } = made.record.ledger.head;
  const verify = (texts: string[]) =>
    holdfast('ledger', '--verify', '--wallet', inHome('none'), '--head', `${seq}:${hash}`, ship(texts));
  expect(await verify(lines)).toMatchObject({ code: 0, stdout: expect.not.stringContaining('mail.send') });
  expect(await verify(lines.slice(0, 2))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('head at entry 3'),
  });
});

test('a file with no entries, or no file, does not verify', async () => {
  expect(await holdfast('ledger', ship(['x'.repeat(3e6)]))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no ledger entries'),
  });
  expect(await holdfast('ledger', inHome('none.gz'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cannot read'),
  });
});

test.each([
  ['--since', 'yesterday'],
  ['--since', '2027-01-01T09:00'],
  ['--head', '3'],
  ['--after', '1'],
])('%s %s is a wrong call', async (...args) => expect((await holdfast('ledger', ...args)).code).toBe(2));

test("the pod's ledger is read page by page, up to its head", async () => {
  const record: ListRecord = await made.reopen();
  await record.commit([], decisions(20));
  const call = async (_: string, { after }: any) => ({
    ...(await record.ledger.read(after, 7)),
    head: record.ledger.head,
  });
  const seqs: number[] = [];
  const report = await readPodLedger(
    { call } as any,
    made.holder,
    (entries) => void seqs.push(...entries.map(({ seq }) => seq)),
  );
  expect([seqs, report.problems]).toEqual([Array.from({ length: 23 }, (_, at) => at + 1), []]);
  await record.close();
});

test('lines of version 1 verify, and their auditor reads every kind of entry', async () => {
  expect((await holdfast('ledger', '--verify', fixture)).code).toBe(0);
  const reader = new LedgerReader({ key: signingKeyFromSeed(Buffer.alloc(32, 3)) });
  const entries = await reader.read(readFileSync(fixture, 'utf8').split('\n'), fixture);
  expect(entries.map((entry) => describeEntry(entry).split(' ').slice(0, 4).join(' '))).toEqual([
    'Consent given on runtime',
    'Agent Inbox triage accepted',
    'Peer mail: Verified as',
    'Run run-1 of Inbox',
    'Allowed mail.send {"to":"bob@example.com"} for',
    'Ask a1 raised: call',
    expect.stringMatching(/^Refused calendar.delete/),
    'Run run-1 of Inbox',
  ]);
});
