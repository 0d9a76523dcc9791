import { setImmediate as nextTurn } from 'node:timers/promises';
import { beforeEach, expect, jest, test } from '@jest/globals';

/** A report entry that behaves as the kernel's documentation says: writes are counted, and the last one is quoted. */
const entry = { provider: '', inblob: Buffer.alloc(0), generation: 0, onQuote: () => {} };
beforeEach(() => void Object.assign(entry, { provider: 'sev_guest\n', onQuote: () => {} }));

jest.unstable_mockModule('node:fs/promises', () => ({
  mkdir: () => Promise.reject(new Error('There is no configfs in this test.')),
  async writeFile(path: string, data: Buffer) {
    expect(path).toBe('/entry/inblob');
    await nextTurn();
    Object.assign(entry, { inblob: data, generation: entry.generation + 1 });
  },
  async readFile(path: string) {
    await nextTurn();
    if (path === '/entry/outblob') entry.onQuote();
    const files = {
      '/entry/provider': entry.provider,
      '/entry/generation': `${entry.generation}\n`,
      '/entry/outblob': entry.inblob,
    };
    return Buffer.from(files[path]);
  },
}));
const { tsmQuoter } = await import('./configfs-tsm.ts');

test('each of many callers gets a report over its own data', async () => {
  const quoter = await tsmQuoter('snp', '/entry');
  const data = [1, 2, 3, 4].map((fill) => Buffer.alloc(64, fill));
  expect(await Promise.all(data.map(quoter.quote))).toEqual(data);
});

test.each([
  ['someone else wrote meanwhile', () => void entry.generation++],
  ['the host returns nothing', () => void (entry.inblob = Buffer.alloc(0))],
])('there is no report when %s, and the next one works', async (_when, onQuote) => {
  const quoter = await tsmQuoter('snp', '/entry');
  entry.onQuote = onQuote;
  await expect(quoter.quote(Buffer.alloc(64))).rejects.toMatchObject({ reason: 'EvidenceUnavailable' });
  entry.onQuote = () => {};
  expect(await quoter.quote(Buffer.alloc(64))).toHaveLength(64);
});

test('a guest of another platform, or of none, is named as such', async () => {
  await expect(tsmQuoter('tdx', '/entry')).rejects.toMatchObject({ reason: 'PlatformMismatch' });
  await expect(tsmQuoter('snp', '/missing')).rejects.toMatchObject({ reason: 'EvidenceUnavailable' });
});
