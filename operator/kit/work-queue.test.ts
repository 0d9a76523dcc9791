import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { kitMetrics } from './kit-metrics.ts';
import { WorkQueue } from './work-queue.ts';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function queueOf(reconcile: (key: string, count: number) => any, concurrency = 2) {
  const stop = new AbortController();
  const seen: string[] = [];
  const kit = { log: pino({ level: 'silent' }), metrics: kitMetrics(new Registry()), signal: stop.signal };
  const queue = new WorkQueue(kit, {
    name: 'test',
    concurrency,
    reconcile: async (key) => reconcile(key, seen.push(key)),
  });
  return { queue, seen, stop };
}
const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);
const slowly = () => new Promise((resolve) => setTimeout(resolve, 100));

test('a key that is added many times runs once, and once more if it was added while running', async () => {
  const { queue, seen } = queueOf(slowly);
  for (const key of ['a', 'a', 'b', 'c']) queue.add(key);
  await pass(10);
  queue.add('a');
  queue.add('a');
  await pass(10);
  expect(seen).toEqual(['a', 'b']);
  await pass(1000);
  expect(seen).toEqual(['a', 'b', 'c', 'a']);
});

test('a key that keeps failing backs off to a ceiling and delays no other', async () => {
  const { queue, seen } = queueOf((key) => (key === 'bad' ? Promise.reject(new Error('no')) : undefined), 1);
  queue.add('bad');
  await pass(120_000);
  expect(seen.length).toBeGreaterThan(13);
  expect(seen.length).toBeLessThan(20);
  queue.add('good');
  await pass(1);
  expect(seen).toContain('good');
});

test('a wait of 30 days, longer than a timer can hold, ends at its time and not before', async () => {
  const wait = 30 * 86_400_000;
  const at = Date.now() + wait;
  const { queue, seen } = queueOf((_, count) => (count === 1 ? { at } : undefined));
  queue.add('monthly');
  await pass(1);
  jest.advanceTimersByTime(wait - 10);
  await pass(1);
  expect(seen).toHaveLength(1);
  await pass(20);
  expect(seen).toHaveLength(2);
});

test('a step of the wall clock is noticed within half a minute', async () => {
  const at = Date.now() + 3_600_000;
  const { queue, seen } = queueOf((_, count) => (count === 1 ? { at } : undefined));
  queue.add('a');
  await pass(1);
  jest.setSystemTime(at);
  await pass(30_010);
  expect(seen).toHaveLength(2);
});

test('repeated delayed adds do not put the reconcile off', async () => {
  const { queue, seen } = queueOf(() => undefined);
  for (let step = 0; step < 5; step++) {
    queue.addAfter('a', 200);
    await pass(45);
  }
  expect(seen).toEqual(['a']);
});

test('nothing starts, and no timer remains, after the signal aborts', async () => {
  const { queue, seen, stop } = queueOf(() => 'retry');
  queue.add('a');
  await pass(1);
  stop.abort();
  queue.add('b');
  await pass(60_000);
  expect([seen, jest.getTimerCount()]).toEqual([['a'], 0]);
});
