import { expect, test } from '@jest/globals';
import { renderTable, resultOf } from './report.ts';
import { Metrics } from './rig/metrics.ts';
import { rows, rowsNamed } from './rows.ts';
import { histogramQuantile, quantile } from './statistics.ts';
import { from, type Row, type Trial } from './trial.ts';

const trial = (): Trial<'value'> => ({ title: '', run: async () => ({ value: 0 }) });
const [ours, peer] = [trial(), trial()];
const row: Row = { name: 'start', unit: 'ms', ours: from(ours, 'value'), peer: from(peer, 'value') };
const figuresOf = (...values: number[]) => new Map(values.map((value, index) => [[ours, peer][index]!, { value }]));

test.each([
  [{ atMost: 0.5 }, 50, /0\.5× +≤ 0\.5× +reached$/],
  [{ atMost: 0.5 }, 51, /missed$/],
  [{ atLeast: 1 }, 100, /reached$/],
  [{ atLeast: 1 }, 99, /missed$/],
])('the aim %j judges %d against a peer of 100', (aim, value, line) => {
  expect(renderTable([{ ...row, aim }], figuresOf(value, 100))).toMatch(line);
});

test('a row whose peer failed keeps our figure, and is not judged without the other', () => {
  expect(resultOf(row, figuresOf(0))).toEqual({ name: 'start', unit: 'ms', ours: 0, peer: null });
  expect(renderTable([{ ...row, aim: { atMost: 1 } }], figuresOf(0))).toMatch(/FAILED$/);
});

test('a quantile is a sample, and a missing sample is an error', () => {
  expect(quantile([10, 9, 100, 1], 0.5)).toBe(9);
  expect(quantile([10, 9, 100, 1], 0.99)).toBe(100);
  expect(() => quantile([], 0.5)).toThrow('no samples');
  expect(() => quantile([1, NaN], 0.5)).toThrow('missing');
});

test("a histogram's quantile leaves out what came before, and rounds up to a bound", () => {
  const scrape = (...counts: number[]) =>
    new Metrics(['0.1', '0.2', '+Inf'].map((bound, index) => `late_bucket{le="${bound}"} ${counts[index]}`).join('\n'));
  const gained = scrape(1098, 1099, 1100).bucketsSince(scrape(1000, 1000, 1000), 'late');
  expect([0.98, 0.99, 1].map((share) => histogramQuantile(gained, share))).toEqual([0.1, 0.2, Infinity]);
  expect(() => scrape(0, 0, 0).total('renamed_total')).toThrow('not exported');
});

test('a plain run leaves out some rows, but none that has an aim or a peer', () => {
  const leftOut = rows.filter((each) => !rowsNamed([]).includes(each));
  expect(leftOut.map(({ name }) => name)).toContain('ledger-read');
  expect(leftOut.filter(({ aim, peer }) => aim ?? peer)).toEqual([]);
  expect([rowsNamed(['all']), rowsNamed(['ledger-read']).length]).toEqual([rows, 1]);
});
