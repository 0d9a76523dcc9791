import { hash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { generateSigningKey, type SigningKey } from '../../egress/keys/signing-key.ts';
import { allLines, createRecord, decisions } from '../record/record.fixture.ts';
import { ledgerSigningKey } from './ledger-key.ts';
import { hashHolds, signLine } from './ledger-line.ts';
import { LedgerReader, type Expectations } from './ledger-reader.ts';

const root = fs.mkdtempSync(join(tmpdir(), 'holdfast-'));
const [alice, auditor] = [generateSigningKey(), generateSigningKey()];
const holder = alice.publicKey;
let lines: string[];
afterAll(() => fs.rmSync(root, { recursive: true }));

const newRecord = (owner = alice) =>
  createRecord(fs.mkdtempSync(join(root, 'record-')), { ledgerReaders: [auditor.publicKey] }, owner);

async function ledgerOf(owner: SigningKey, count: number): Promise<string[]> {
  const { record } = await newRecord(owner);
  await record.commit([], decisions(count));
  await record.close();
  return allLines(record);
}

async function read(texts: string[], key: SigningKey = auditor, expectations?: Expectations) {
  const reader = new LedgerReader({ key });
  const entries = await reader.read(texts, 'file');
  return { entries, seqs: entries.map(({ seq }) => seq), ...reader.finish(expectations) };
}

const pick = (...seqs: number[]) => seqs.map((seq) => lines[seq - 1]);

beforeAll(async () => void (lines = await ledgerOf(alice, 6)));

test('the holder and an auditor read the same entries, and anyone else can only verify them', async () => {
  const { entries } = await read(lines, alice);
  expect(entries[2]).toMatchObject({ seq: 3, holder, tool: 'mail.send', args: { n: 2 }, rule: 'inside-mail' });
  expect((await read(lines, auditor)).entries).toEqual(entries);
  expect(await read(lines, generateSigningKey())).toMatchObject({ entries: [], unreadable: 6, problems: [] });
});

test('a line shows no kind, agent, tool, rule or time', () => {
  expect(Object.keys(JSON.parse(lines[1]))).toEqual([
    'v',
    'seq',
    'holder',
    'signer',
    'epoch',
    'prev',
    'body',
    'signature',
    'hash',
  ]);
  expect(Buffer.from(JSON.parse(lines[1]).body, 'base64').toString()).not.toMatch(/decision|Inbox|mail/);
});

test('an auditor reads only what was written while they were one', async () => {
  const { record } = await newRecord();
  await record.commit([], decisions(2));
  await record.ledger.setReaders([]);
  await record.commit([], decisions(2));
  await record.close();
  expect(await read(await allLines(record))).toMatchObject({ seqs: [1, 2], unreadable: 2, problems: [] });
  expect((await read(await allLines(record), alice)).seqs).toEqual([1, 2, 3, 4]);
});

test.each([0, 2, 5])('a change to any character of line %i is found, and that entry is not shown', async (index) => {
  for (let at = 0; at < lines[index].length; at++) {
    const text = lines[index];
    const changed = lines.with(index, text.slice(0, at) + (text[at] === '7' ? '8' : '7') + text.slice(at + 1));
    const reader = new LedgerReader({});
    await reader.read(changed, 'file');
    const { problems, ledgers } = reader.finish();
    expect([problems[0], ledgers[0].entries]).toMatchObject([{ line: index + 1 }, 5]);
  }
});

test('an edit is found although every hash after it was made to fit', async () => {
  let prev = JSON.parse(lines[1]).hash;
  const refitted = lines.slice(2).map((text, at) => {
    const line = { ...JSON.parse(text), prev, ...(at === 0 && { body: 'AAAA' }) };
    const fields = JSON.stringify(['holdfast ledger', 1, line.seq, line.holder, line.signer, line.epoch, prev, null]);
    line.hash = prev = hash('sha256', hash('sha256', fields + line.body) + line.signature);
    expect(hashHolds(line)).toBe(true);
    return JSON.stringify(line);
  });
  const { seqs, problems } = await read([...pick(1, 2), ...refitted]);
  expect([seqs, problems]).toMatchObject([[1, 2], [3, 4, 5, 6].map((line) => ({ kind: 'edited', line }))]);
});

test("a ledger that someone else signs in the holder's name is not shown", async () => {
  const forger = ledgerSigningKey(randomBytes(32));
  const forged = signLine({ ...JSON.parse(lines[0]), signer: forger.publicKey }, forger.privateKey).text;
  expect(await read([forged])).toMatchObject({ entries: [], problems: [{ kind: 'unendorsed', holder }] });
});

test('dropped entries are found in the middle, at the start and, given a head, at the end', async () => {
  expect((await read(pick(1, 2, 5, 6))).problems).toEqual([{ kind: 'missing', holder, from: 3, to: 4 }]);
  expect((await read(lines.slice(1))).problems).toContainEqual({ kind: 'missing', holder, from: 1, to: 1 });
  const heads = [JSON.parse(lines[5])];
  expect((await read(lines.slice(0, 5), auditor, { heads })).problems).toEqual([{ kind: 'headNotFound', seq: 6 }]);
  expect((await read(lines, auditor, { heads })).problems).toEqual([]);
});

test('a reordered entry is found', async () => {
  expect((await read(pick(1, 2, 4, 3, 5, 6))).problems).toEqual([{ kind: 'reordered', holder, from: 3, to: 3 }]);
});

test('entries shipped twice are shown once', async () => {
  const result = await read(pick(1, 2, 3, 1, 2, 3, 4, 5, 4, 5, 6));
  expect(result).toMatchObject({ seqs: [1, 2, 3, 4, 5, 6], problems: [], ledgers: [{ duplicates: 5 }] });
});

test('a line that breaks off is a fault only if it was not shipped again', async () => {
  for (let length = 0; length < lines[5].length; length++) {
    const reader = new LedgerReader({});
    await reader.read([...lines.slice(0, 5), lines[5].slice(0, length), lines[5]], 'file');
    expect(reader.finish().problems).toEqual([]);
  }
  const { problems } = await read(lines.with(5, lines[5].slice(0, 99)));
  expect(problems).toEqual([{ kind: 'malformed', source: 'file', line: 6 }]);
});

test('files of shippers that took turns verify together, in any order', async () => {
  const reader = new LedgerReader({ key: auditor });
  const entries = [...(await reader.read(pick(3, 4), 'b')), ...(await reader.read(pick(1, 2, 5, 6), 'a'))];
  expect([entries.map(({ seq }) => seq).sort(), reader.finish().problems]).toEqual([[1, 2, 3, 4, 5, 6], []]);
});

test('two histories of one disk are both shown, and reported', async () => {
  const { record, reopen, options } = await newRecord();
  await record.commit([], decisions(1));
  const backup = fs.readFileSync(join(options.dir, 'journal'));
  await record.commit([], decisions(2));
  await record.close();
  fs.writeFileSync(join(options.dir, 'journal'), backup);
  const copy = await reopen();
  await copy.commit([], decisions(3));
  await copy.close();
  const result = await read([...(await allLines(record)), ...(await allLines(copy))]);
  expect(result).toMatchObject({ seqs: [1, 2, 3, 2, 3, 4], problems: [{ kind: 'forked', from: 2, to: 4 }] });
});

test("several holders' lines may be mixed with each other and with a log", async () => {
  const bobs = await ledgerOf(generateSigningKey(), 6);
  const mixed = lines.flatMap((line, at) => [line, '{"level":30,"msg":"ready"}', `${bobs[at]}\r`, '']);
  expect(await read(mixed)).toMatchObject({ ledgers: [{ entries: 6 }, { entries: 6 }], otherLines: 6, problems: [] });
  expect(await new LedgerReader({ key: auditor, holder }).read(mixed, 'file')).toHaveLength(6);
});

test('a pipeline may reorder the keys of a line', async () => {
  const reverse = (_: string, value: unknown) =>
    value && typeof value === 'object' ? Object.fromEntries(Object.entries(value).reverse()) : value;
  expect(await read(lines.map((line) => JSON.stringify(JSON.parse(line), reverse)))).toMatchObject({ problems: [] });
});

test('a line of a newer version is reported as that', async () => {
  const { problems } = await read([...lines, '{"v":2,"seq":7,"signature":""}']);
  expect(problems).toEqual([{ kind: 'newer', source: 'file', line: 7 }]);
});
