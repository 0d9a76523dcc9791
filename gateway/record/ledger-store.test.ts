import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { signingKeyFromSeed } from '../../egress/keys/signing-key.ts';
import { LedgerReader } from '../api/ledger-reader.ts';
import { RecordDamaged } from './errors.ts';
import { HolderRecord } from './holder-record.ts';
import { allLines, createRecord, decision, decisions, reduce } from './record.fixture.ts';

let dir: string;
beforeEach(() => void (dir = fs.mkdtempSync(join(tmpdir(), 'holdfast-'))));
afterEach(() => fs.rmSync(dir, { recursive: true }));

test('pages run on from files into the journal', async () => {
  const { record } = await createRecord(dir);
  await record.commit([], decisions(500));
  await record.commit([], decisions(3));
  const page = await record.ledger.read(498, 4);
  expect([page.lines.map((line) => JSON.parse(line).seq), page.last]).toEqual([[499, 500, 501, 502], 502]);
  expect(await record.ledger.read(503, 4)).toEqual({ lines: [], last: 503 });
  await record.close();
});

test('a record that was put back does not contain a later head, even once it has grown past it', async () => {
  const { record, reopen } = await createRecord(dir);
  await record.commit([], decisions(2));
  const [early, backup] = [record.ledger.head, fs.readFileSync(join(dir, 'journal'))];
  await record.commit([], decisions(2));
  const late = record.ledger.head;
  expect(await Promise.all([{ seq: 0, hash: '' }, early, late].map(record.ledger.contains))).toEqual([
    true,
    true,
    true,
  ]);
  await record.close();

  fs.writeFileSync(join(dir, 'journal'), backup);
  const restored = await reopen();
  expect(await restored.ledger.contains(late)).toBe(false);
  await restored.commit([], decisions(5));
  expect(await Promise.all([early, late].map(restored.ledger.contains))).toEqual([true, false]);
  await restored.close();
});

test('after an accepted restore, what is shipped is still one history', async () => {
  const { record, reopen, holder } = await createRecord(dir);
  await record.commit([], decisions(2));
  const backup = fs.readFileSync(join(dir, 'journal'));
  await record.commit([], decisions(2));
  const shipped = await allLines(record);
  await record.close();

  fs.writeFileSync(join(dir, 'journal'), backup);
  const restored = await reopen();
  await restored.ledger.continueAfter(record.ledger.head);
  await restored.commit([], [{ kind: 'consent', action: 'restoreAccepted' }]);
  expect(await restored.ledger.contains(record.ledger.head)).toBe(true);
  const reader = new LedgerReader({ key: holder });
  const entries = await reader.read([...shipped, ...(await allLines(restored))], 'test');
  expect([entries.map(({ seq }) => seq), reader.finish().problems]).toEqual([[1, 2, 3, 4, 5], []]);
  await restored.close();
});

test('only shipped entries are dropped, and what is left can be decrypted', async () => {
  const { record, reopen, holder } = await createRecord(dir, { limits: { keptShippedBytes: 0 } });
  for (let round = 0; round < 6; round++) await record.commit([], decisions(400));
  expect(await allLines(record)).toHaveLength(2400);
  record.ledger.markShipped(1800);
  await record.commit([], decisions(400));
  await record.close();

  const again = await reopen();
  const reader = new LedgerReader({ key: holder });
  const [first] = await reader.read(await allLines(again), 'test');
  expect(first.seq).toBeGreaterThan(1);
  expect(first.seq).toBeLessThanOrEqual(1801);
  expect(reader.finish({ after: first.seq - 1 })).toMatchObject({ unreadable: 0, problems: [] });
  expect([again.ledger.shipped, fs.existsSync(join(dir, 'ledger-1'))]).toEqual([1800, false]);
  await again.close();
});

test('entries that do not exist yet cannot be marked as shipped', async () => {
  const { record } = await createRecord(dir);
  await record.commit([], decisions(2));
  record.ledger.markShipped(1e9);
  record.ledger.markShipped(1);
  expect(record.ledger.shipped).toBe(2);
  await record.close();
});

test('with too much unshipped, tool calls are refused and the rest goes on', async () => {
  const { record } = await createRecord(dir, { limits: { unshippedBytes: 1000 } });
  await record.commit([], decisions(500));
  await record.commit([], [{ kind: 'consent', action: 'given' }]);
  await expect(record.commit(['x'], [decision()])).rejects.toMatchObject({ applied: false });
  record.ledger.markShipped(501);
  await record.commit([], [decision()]);
  expect([record.state.seen, record.ledger.head.seq]).toEqual([[], 502]);
  await record.close();
});

test('with no sink the oldest entries give way, and no call is refused', async () => {
  const limits = { unshippedBytes: 1000, keptWithoutSinkBytes: 1000 };
  const { record } = await createRecord(dir, { limits, hasSink: () => false });
  for (let round = 0; round < 4; round++) await record.commit([], decisions(500));
  await record.commit([], [decision()]);
  const [oldest] = (await record.ledger.read(0, 1)).lines;
  expect(JSON.parse(oldest).seq).toBeGreaterThan(1);
  expect([record.ledger.head.seq, record.ledger.shipped, record.ledger.full]).toEqual([2001, 0, false]);
  await record.close();
});

test.each([
  ['changed', (path: string) => fs.writeFileSync(path, fs.readFileSync(path).fill(7, 900, 908))],
  ['cut', (path: string) => fs.truncateSync(path, 2000)],
  ['removed', (path: string) => fs.rmSync(path)],
])('a %s file of entries is reported', async (_, harm) => {
  const { record, reopen } = await createRecord(dir);
  await record.commit([], decisions(500));
  await record.close();
  harm(join(dir, 'ledger-1'));
  const again = await reopen();
  await expect(again.ledger.read(0, 10)).rejects.toThrow(RecordDamaged);
  await again.close();
});

test('long arguments are cut, and named by their digest', async () => {
  const { record, holder } = await createRecord(dir);
  await record.commit([], [decision({ args: { text: '€'.repeat(1e6) } })]);
  const [entry] = await new LedgerReader({ key: holder }).read(await allLines(record), 'test');
  expect(entry).toMatchObject({ args: { bytes: 3_000_011, sha256: expect.stringMatching(/^[0-9a-f]{64}$/) } });
  await record.close();
});

test('a record of version 1 opens', async () => {
  fs.cpSync(join(import.meta.dirname, 'fixtures/version-1'), dir, { recursive: true });
  const record = await HolderRecord.open({ dir, folderKey: Buffer.alloc(32, 1), reduce, ledgerReaders: [] });
  const reader = new LedgerReader({ key: signingKeyFromSeed(Buffer.alloc(32, 2)) });
  const entries = await reader.read(await allLines(record), 'test');
  expect(record.state.seen).toEqual(['in the snapshot', 'in a frame']);
  expect(entries.map(({ kind }) => kind)).toEqual([
    'consent',
    'definition',
    'peer',
    'run',
    'decision',
    'ask',
    'decision',
    'run',
  ]);
  await record.close();
});
