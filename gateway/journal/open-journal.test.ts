import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { definitionDigest, definitionSchema } from '../../crds/agent.ts';
import { agentIdOf } from '../api/ids.ts';
import { RecordTooNew } from '../record/errors.ts';
import { HolderRecord } from '../record/holder-record.ts';
import { openJournal } from './open-journal.ts';
import { JOURNAL_VERSION } from './state.ts';

// A snapshot, then events of every type. Add a folder for each version, and never rewrite one.
const stored = join(import.meta.dirname, 'fixtures/version-1');
const options = { dir: '', folderKey: Buffer.alloc(32, 1), ledgerReaders: [] };

beforeEach(() => {
  options.dir = mkdtempSync(join(tmpdir(), 'holdfast-journal-'));
  cpSync(stored, options.dir, { recursive: true });
});
afterEach(() => rmSync(options.dir, { recursive: true }));

test('a journal of version 1 opens to the state that it was written with', async () => {
  const record = await openJournal(options);
  await record.close();
  expect(record.state).toEqual(JSON.parse(readFileSync(join(stored, 'state.json'), 'utf8')));
  expect(record.state.agents[agentIdOf('Triage')]).toMatchObject({
    cursor: 'c2',
    waiting: [{ value: { id: 'm1' } }, { value: { id: 'm2' } }],
    counts: { runs: 5, tokens: 400 },
    run: { id: 'run-5', passes: [] },
  });

  // Otherwise an upgrade would void every signature.
  const { definition, digest } = record.state.agents[agentIdOf('Review')].revision!;
  expect(definitionDigest(definitionSchema.parse(definition))).toBe(digest);
});

test('the stored journal has an event of every type', async () => {
  const seen = new Set<string>();
  await (await HolderRecord.open({ ...options, reduce: (_, event: any) => seen.add(event.type) })).close();
  const declared = readFileSync(join(import.meta.dirname, 'events.ts'), 'utf8').match(/(?<=type: ')\w+/g);
  expect(seen).toEqual(new Set(declared));
});

test('a journal of a newer version is refused and left untouched', async () => {
  const reduce = (state: any) => (state.version = JOURNAL_VERSION + 1);
  const newer = await HolderRecord.open({ ...options, reduce, limits: { compactAfterBytes: 1 } });
  await newer.commit([{ type: 'upgraded', padding: 'x'.repeat(10_000) }]);
  await newer.commit([{ type: 'accepted', shape: 'unknown' }]);
  await newer.close();

  const before = readFileSync(join(options.dir, 'journal'));
  await expect(openJournal(options)).rejects.toThrow(RecordTooNew);
  expect(readFileSync(join(options.dir, 'journal'))).toEqual(before);
});
