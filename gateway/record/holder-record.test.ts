import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { endorseLedger } from '../api/ledger-key.ts';
import { LedgerReader } from '../api/ledger-reader.ts';
import { mount, umount2 } from '../volume/system-calls.ts';
import { describeMounted } from '../volume/volume.fixture.ts';
import { RecordDamaged, RecordExists, RecordMissing, RecordTooNew, WrongFolderKey } from './errors.ts';
import { HolderRecord } from './holder-record.ts';
import { allLines, createRecord, decision, decisions } from './record.fixture.ts';

let dir: string;
let journal: string;
beforeEach(() => {
  dir = fs.mkdtempSync(join(tmpdir(), 'holdfast-'));
  journal = join(dir, 'journal');
});
afterEach(() => fs.rmSync(dir, { recursive: true }));

async function problemsIn(lines: string[]) {
  const reader = new LedgerReader({});
  await reader.read(lines, 'test');
  return reader.finish().problems;
}

/** Three frames after the snapshot, and where each of the four ends. */
async function smallRecord() {
  const made = await createRecord(dir);
  const ends = [fs.statSync(journal).size];
  for (const event of ['a', 'b', 'c']) {
    await made.record.commit([event]);
    ends.push(fs.statSync(journal).size);
  }
  await made.record.close();
  return { ...made, ends, bytes: fs.readFileSync(journal) };
}

describe('committing', () => {
  test('a commit changes the state at once, and the head only when it is durable', async () => {
    const { record, reopen } = await createRecord(dir);
    const durable = record.commit(['a'], [decision()]);
    expect([record.state.seen, record.ledger.head.seq]).toEqual([['a'], 0]);
    await durable;
    const other = await reopen();
    expect([other.state.seen, other.ledger.head]).toEqual([['a'], { seq: 1, hash: record.ledger.head.hash }]);
    await Promise.all([record.close(), other.close()]);
  });

  test('commits made together share one frame, in their order', async () => {
    const { record, reopen } = await createRecord(dir);
    const before = fs.statSync(journal).size;
    const numbers = Array.from({ length: 1000 }, (_, n) => n);
    await Promise.all(numbers.map((n) => record.commit([n])));
    await record.close();
    expect(fs.readFileSync(journal).readUInt32BE(before)).toBe(fs.statSync(journal).size - before);
    const again = await reopen();
    expect(again.state.seen).toEqual(numbers);
    await again.close();
  });

  test('the state shares no object with the caller, so it equals a replay', async () => {
    const { record } = await createRecord(dir);
    const event = { count: 1, absent: undefined };
    await record.commit([event]);
    event.count = 2;
    expect(JSON.stringify(record.state.seen.map(Object.entries))).toBe('[[["count",1]]]');
    await record.close();
  });

  test('a closed record takes no commit', async () => {
    const { record } = await createRecord(dir);
    await record.close();
    await expect(record.commit(['a'])).rejects.toMatchObject({ applied: false });
    expect(record.state.seen).toEqual([]);
  });

  test('nothing of the state or the ledger is on the disk in clear', async () => {
    const { record } = await createRecord(dir, { limits: { compactAfterBytes: 1 } });
    for (let n = 0; n < 9; n++) await record.commit(['a-secret-marker'], [decision({ tool: 'a-secret-marker' })]);
    await record.close();
    expect(fs.readdirSync(dir)).toEqual(['journal', 'ledger-1']);
    for (const name of fs.readdirSync(dir)) expect(fs.readFileSync(join(dir, name)).includes('secret')).toBe(false);
  });

  test('after a rollback, the same commit at the same place gets another nonce', async () => {
    const { reopen, bytes } = await smallRecord();
    const nonces = new Set<string>();
    for (let round = 0; round < 3; round++) {
      fs.writeFileSync(journal, bytes);
      const record = await reopen();
      await record.commit(['d']);
      await record.close();
      nonces.add(fs.readFileSync(journal).toString('hex', bytes.length + 8, bytes.length + 20));
    }
    expect(nonces.size).toBe(3);
  });
});

describe('opening', () => {
  test('a journal cut at any byte gives the last whole commit, and never an empty record', async () => {
    const { reopen, ends, bytes } = await smallRecord();
    for (let length = 0; length <= bytes.length; length++) {
      fs.writeFileSync(journal, bytes.subarray(0, length));
      if (length < ends[0]) {
        await expect(reopen()).rejects.toThrow(RecordDamaged);
        continue;
      }
      const whole = ['a', 'b', 'c'].slice(0, ends.filter((end) => end <= length).length - 1);
      const record = await reopen();
      await record.commit([1]);
      await record.close();
      const again = await reopen();
      expect(again.state.seen).toEqual([...whole, 1]);
      await again.close();
    }
  });

  test('events and ledger entries of one commit are lost together or not at all', async () => {
    const { record, reopen } = await createRecord(dir);
    await record.commit(['a'], [decision()]);
    await record.close();
    fs.truncateSync(journal, fs.statSync(journal).size - 1);
    const again = await reopen();
    expect([again.state.seen, again.ledger.head.seq]).toEqual([[], 0]);
    await again.close();
  });

  test('any changed byte is reported, and the file is left as it is', async () => {
    const { reopen, bytes } = await smallRecord();
    for (let at = 0; at < bytes.length; at++) {
      const changed = Buffer.from(bytes);
      changed[at] ^= 1 << (at % 8);
      fs.writeFileSync(journal, changed);
      await expect(reopen()).rejects.toThrow(RecordDamaged);
      expect(fs.readFileSync(journal).equals(changed)).toBe(true);
    }
  });

  test.each([
    ['dropped', [0, 1, 3]],
    ['swapped', [0, 1, 3, 2]],
    ['repeated', [0, 1, 2, 3, 3]],
  ])('a %s frame is reported', async (_, order) => {
    const { reopen, ends, bytes } = await smallRecord();
    fs.writeFileSync(journal, Buffer.concat(order.map((n) => bytes.subarray(ends[n - 1] ?? 0, ends[n]))));
    await expect(reopen()).rejects.toThrow(RecordDamaged);
  });

  test('a missing record is an error, and is not made anew', async () => {
    const { reopen } = await smallRecord();
    fs.rmSync(journal);
    await expect(reopen()).rejects.toThrow(RecordMissing);
    expect(fs.readdirSync(dir)).toEqual([]);
  });

  test('a record is never created over another', async () => {
    const { options, bytes } = await smallRecord();
    await expect(createRecord(dir, options)).rejects.toThrow(RecordExists);
    expect(fs.readFileSync(journal).equals(bytes)).toBe(true);
  });

  test('another key is told apart from damage', async () => {
    const { reopen } = await smallRecord();
    await expect(reopen({ folderKey: randomBytes(32) })).rejects.toThrow(WrongFolderKey);
  });

  test('an endorsement of another folder key is refused', async () => {
    const { options } = await smallRecord();
    const endorsement = await endorseLedger(randomBytes(32), generateSigningKey());
    await expect(HolderRecord.create({ ...options, initial: { seen: [] }, endorsement })).rejects.toThrow(
      WrongFolderKey,
    );
  });

  test('a newer version is refused and left untouched', async () => {
    const { reopen, bytes } = await smallRecord();
    bytes.writeUInt16BE(2, 8);
    bytes.writeUInt32BE(crc32(bytes.subarray(0, 42)), 42);
    fs.writeFileSync(journal, bytes);
    await expect(reopen()).rejects.toThrow(RecordTooNew);
    expect(fs.readFileSync(journal).equals(bytes)).toBe(true);
  });

  test.each([
    ['a link', () => fs.symlinkSync(`${journal}.real`, journal)],
    ['a pipe', () => execFileSync('mkfifo', [journal])],
    ['a directory', () => fs.mkdirSync(journal)],
  ])('%s in place of the journal is reported', async (_, plant) => {
    const { reopen } = await smallRecord();
    fs.renameSync(journal, `${journal}.real`);
    plant();
    await expect(reopen()).rejects.toThrow(RecordDamaged);
  });
});

describeMounted('on a full disk', () => {
  beforeEach(() => mount('full', dir, 'tmpfs', 0, 'size=256k'));
  afterEach(() => umount2(dir, 2));
  const fill = () => expect(() => fs.writeFileSync(join(dir, 'filler'), Buffer.alloc(2 ** 18))).toThrow('ENOSPC');
  const large = 'x'.repeat(10_000);

  test('a commit fails, loses nothing acknowledged, and is written once there is room', async () => {
    const { record, reopen } = await createRecord(dir);
    await record.commit(['a'], [decision()]);
    fill();
    await expect(record.commit([large], [decision()])).rejects.toMatchObject({ name: 'CommitFailed', applied: true });
    expect(await allLines(record)).toHaveLength(1);
    const afterCrash = await reopen();
    expect(afterCrash.state.seen).toEqual(['a']);
    await afterCrash.close();

    fs.rmSync(join(dir, 'filler'));
    await record.commit(['b'], [decision()]);
    await record.close();
    const again = await reopen();
    expect([again.state.seen, again.ledger.head.seq]).toEqual([['a', large, 'b'], 3]);
    expect(await problemsIn(await allLines(again))).toEqual([]);
    await again.close();
  });

  test('the backlog is bounded, and clears by itself', async () => {
    const { record } = await createRecord(dir, { limits: { backlogBytes: 5000 } });
    fill();
    await expect(record.commit([large])).rejects.toMatchObject({ applied: true });
    fs.rmSync(join(dir, 'filler'));
    await expect(record.commit(['refused'])).rejects.toMatchObject({ applied: false });
    await record.ledger.setReaders([]);
    await record.commit(['b']);
    expect(record.state.seen).toEqual([large, 'b']);
    await record.close();
  });

  test('a compaction that finds no room loses nothing', async () => {
    const { record, reopen } = await createRecord(dir, { limits: { compactAfterBytes: 1 } });
    fill();
    await record.commit(['y'.repeat(1000)], decisions(1));
    await record.close();
    const again = await reopen();
    expect([again.state.seen.length, (await allLines(again)).length]).toEqual([1, 1]);
    await again.close();
  });
});

describe('compacting', () => {
  test('commits during compactions all survive, once each, and the journal stays small', async () => {
    const { record, reopen } = await createRecord(dir, { limits: { compactAfterBytes: 4096 } });
    const writer = async (name: number) => {
      for (let n = 0; n < 60; n++) await record.commit([name * 100 + n], decisions(name));
    };
    await Promise.all([1, 2, 3, 4, 5, 6].map(writer));
    await record.close();
    expect(fs.statSync(journal).size).toBeLessThan(64 * 1024);
    const again = await reopen();
    expect(again.state.seen).toEqual(record.state.seen);
    expect(new Set(again.state.seen).size).toBe(360);
    const lines = await allLines(again);
    expect([lines.length, await problemsIn(lines)]).toEqual([1260, []]);
    await again.close();
  });

  test('a crash at any byte of spilling entries, before the journal is replaced, loses and repeats none', async () => {
    const { record, reopen } = await createRecord(dir, { limits: { compactAfterBytes: 1 } });
    const segment = join(dir, 'ledger-1');
    await record.commit([], decisions(5));
    await record.ledger.setReaders([]);
    const spilled = fs.statSync(segment).size;
    // The link keeps the journal as it is just before the next compaction replaces it.
    fs.linkSync(journal, `${journal}.before`);
    await record.commit(['x'.repeat(1000)], decisions(1));
    await record.close();
    const [before, after, whole] = [`${journal}.before`, journal, segment].map((file) => fs.readFileSync(file));
    expect(whole.length).toBeGreaterThan(spilled);

    for (let length = spilled; length <= whole.length; length++) {
      fs.writeFileSync(journal, before);
      fs.writeFileSync(`${journal}.new`, after.subarray(0, length - spilled));
      fs.writeFileSync(segment, whole.subarray(0, length));
      const again = await reopen();
      // Spilling over the torn end is the slow part, and does not depend on where it was torn.
      const more = length % 100 === 0 || length === whole.length ? 5 : 0;
      if (more) await again.commit([], decisions(more)).then(() => again.ledger.setReaders([]));
      const lines = await allLines(again);
      expect([lines.length, more ? await problemsIn(lines) : []]).toEqual([6 + more, []]);
      await again.close();
    }
  });
});
