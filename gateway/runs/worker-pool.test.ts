import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { WorkerPool } from './worker-pool.ts';

function rig(size: number, idleMs = 60_000) {
  const pool = new WorkerPool(() => undefined, { routine: idleMs, chat: idleMs });
  pool.resize(size);
  const started: string[] = [];
  const granted: string[] = [];
  const take = async (
    holder: string,
    agent: string,
    kind: 'routine' | 'chat' = 'routine',
    signal = new AbortController().signal,
  ) => {
    const key = `${holder}/${agent}`;
    const start = () => {
      started.push(key);
      expect(pool.awake()).toBeLessThan(size);
      const { promise: exited, resolve } = Promise.withResolvers<void>();
      return { exited, stop: async () => resolve() };
    };
    const taken = await pool.take({ holder, kind, key, start }, signal);
    if (taken) granted.push(key);
    return taken!;
  };
  return { pool, take, started, granted };
}

test("one holder's burst does not keep another waiting behind it", async () => {
  const { take, granted } = rig(2);
  const work = (holder: string, agent: number) => take(holder, `${agent}`).then((taken) => taken.release());
  await Promise.all([...[1, 2, 3, 4].map((agent) => work('alice', agent)), work('bob', 1)]);
  expect(granted.slice(0, 2)).toEqual(['alice/1', 'bob/1']);
});

test('runs leave room for chat', async () => {
  const { take, granted } = rig(4);
  for (const agent of 'abcdef') void take('alice', agent);
  await sleep(20);
  await take('bob', 'chat', 'chat');
  expect(granted).toEqual(['alice/a', 'alice/b', 'alice/c', 'bob/chat']);
});

test('an idle worker serves only the same key, and otherwise gives up its place', async () => {
  const { take, started } = rig(1);
  for (const holder of ['alice', 'alice', 'bob']) (await take(holder, 'triage')).release();
  expect(started).toEqual(['alice/triage', 'bob/triage']);
});

test('the idle stop never ends a worker that is in use', async () => {
  const { pool, take } = rig(2, 5);
  (await take('alice', 'a')).release();
  const taken = await take('alice', 'a');
  await sleep(50);
  expect(pool.awake()).toBe(1);
  taken.release();
  await taken.worker.exited;
  await sleep(1);
  expect(pool.awake()).toBe(0);
});

test('a waiter who gives up starts no worker', async () => {
  const { pool, take, started } = rig(2);
  const resume = pool.hold();
  const abandon = new AbortController();
  const waiting = take('alice', 'a', 'routine', abandon.signal);
  await sleep(5);
  abandon.abort();
  resume();
  expect(await waiting).toBeUndefined();
  await sleep(5);
  expect(started).toEqual([]);
});

test('other work stands aside until the last hold ends, but not for a hold that never does', async () => {
  const { pool } = rig(2);
  const order: string[] = [];
  const [first, second] = [pool.hold(), pool.hold()];
  const waiting = pool.afterHolds().then(() => order.push('went on'));
  first();
  await setImmediate();
  order.push('last hold ended');
  second();
  await waiting;
  expect(order).toEqual(['last hold ended', 'went on']);

  pool.hold();
  await expect(pool.afterHolds()).resolves.toBeUndefined();
});
