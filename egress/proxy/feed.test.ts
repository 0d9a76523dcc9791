import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { pollFeed, type Feed } from './feed.ts';
import type { CallOptions, CallOutcome } from './tools.ts';

const minute = 60_000;
const after = <T>(ms: number, value: T) => new Promise<T>((resolve) => setTimeout(resolve, ms, value));
const answer = (structuredContent: Record<string, unknown>): CallOutcome => ({
  kind: 'result',
  result: { content: [], structuredContent, isError: false },
});
const down: CallOutcome = { kind: 'unavailable', why: 'answered 503' };

/** The replies in turn, and then a tool that holds each poll for as long as it is asked to. */
function polling(replies: CallOutcome[] | ((args: any) => CallOutcome), overrides: Partial<Feed> = {}) {
  const calls: { args: any; at: number; timeoutMs: number }[] = [];
  const stored: unknown[] = [];
  const states: string[] = [];
  const stop = new AbortController();
  async function call(_holder: string, _server: string, _name: string, args: any, { timeoutMs }: CallOptions) {
    calls.push({ args, at: performance.now(), timeoutMs });
    const reply = typeof replies === 'function' ? replies(args) : replies.shift();
    return reply ?? after(args.wait_seconds * 1000, answer({ changes: [], cursor: args.since }));
  }
  const ended = pollFeed({
    tools: { call },
    holder: 'alice',
    source: 'mail.changes',
    cursor: undefined,
    signal: stop.signal,
    redact: (text) => text.replace('hunter2', '[redacted]'),
    hasRoom: () => true,
    onChanges: async (...change) => void stored.push(change),
    onState: (state) => states.push(state),
    ...overrides,
  });
  const gaps = () => calls.slice(1).map(({ at }, index) => at - calls[index].at);
  return { calls, stored, states, stop, ended, gaps };
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

test('a new feed omits `since`, stores the cursor for now at once, and then holds polls open', async () => {
  const { calls, stored } = polling([answer({ changes: [], cursor: '7' })]);
  await jest.advanceTimersByTimeAsync(1);
  expect(calls.map(({ args }) => JSON.stringify(args))).toEqual([
    '{"wait_seconds":0}',
    '{"since":"7","wait_seconds":60}',
  ]);
  expect(stored).toEqual([[[], '7']]);
});

test("a reply that MCP's Python SDK has wrapped is read from its text", async () => {
  const text = '{"changes": [], "cursor": "7"}';
  const result = { content: [{ type: 'text', text }], structuredContent: { result: text }, isError: false };
  const { stored } = polling([{ kind: 'result', result }]);
  await jest.advanceTimersByTimeAsync(1);
  expect(stored).toEqual([[[], '7']]);
});

test('a poll may take longer than its wait, and an empty reply is a success that stores nothing', async () => {
  const { calls, stored, states, gaps } = polling([], { cursor: '7' });
  await jest.advanceTimersByTimeAsync(3 * minute + 100);
  expect(calls[1].timeoutMs).toBe(90_000);
  expect(
    gaps()
      .slice(1)
      .map((gap) => Math.round(gap / 1000)),
  ).toEqual([60, 60, 60]);
  expect([stored, states]).toEqual([[], ['Polling']]);
});

test('changes are scanned and stored with their cursor, and an empty cursor keeps the old one', async () => {
  const text = JSON.stringify({ changes: [{ subject: 'hunter2' }], cursor: '8' });
  const asText: CallOutcome = { kind: 'result', result: { content: [{ type: 'text', text }], isError: false } };
  const { calls, stored } = polling([asText, answer({ changes: [], cursor: '' })], { cursor: '7' });
  await jest.advanceTimersByTimeAsync(5000);
  expect(stored).toEqual([[[{ subject: '[redacted]' }], '8']]);
  expect(calls.map(({ args }) => args.since)).toEqual(['7', '8', '8']);
});

test('changes that could not be stored are fetched again', async () => {
  const reply = answer({ changes: [1], cursor: '8' });
  const onChanges = jest.fn<Feed['onChanges']>().mockRejectedValueOnce(new Error('disk full')).mockResolvedValue();
  const { calls } = polling([reply, reply], { cursor: '7', onChanges });
  await jest.advanceTimersByTimeAsync(5000);
  expect(calls.map(({ args }) => args.since)).toEqual(['7', '7', '8']);
});

test.each<[string, (args: any) => CallOutcome]>([
  ['answers at once with nothing', () => answer({ changes: [], cursor: String(Math.random()) })],
  ['repeats its changes', () => answer({ changes: [1], cursor: 'same' })],
  ['fails whenever it is asked to wait', (args) => (args.wait_seconds ? down : answer({ changes: [], cursor: '1' }))],
])('a tool that %s causes no hot loop', async (_, reply) => {
  const { calls } = polling(reply);
  await jest.advanceTimersByTimeAsync(10 * minute);
  expect(calls.length).toBeGreaterThan(10);
  expect(calls.length).toBeLessThan(90);
});

test('a tool that always has news is polled four times a second at most', async () => {
  const { gaps } = polling(() => answer({ changes: [1], cursor: String(Math.random()) }));
  await jest.advanceTimersByTimeAsync(5000);
  expect(new Set(gaps())).toEqual(new Set([250]));
});

test('failures back off with jitter up to a minute, keep the cursor, and end when the tool is back', async () => {
  const { calls, states, gaps } = polling(Array(12).fill(down), { cursor: '7' });
  await jest.advanceTimersByTimeAsync(10 * minute);
  const waits = gaps().slice(0, 12);
  waits.forEach((wait, attempt) => {
    const ceiling = Math.min(1000 * 2 ** attempt, minute);
    expect(wait).toBeGreaterThanOrEqual(ceiling / 2 - 1);
    expect(wait).toBeLessThanOrEqual(ceiling + 1);
  });
  expect(new Set(waits.slice(6)).size).toBeGreaterThan(1);
  expect(states).toEqual(['PeerUnavailable', 'Polling']);
  expect(calls.every(({ args }) => args.since === '7')).toBe(true);
});

test.each<[string, string, CallOutcome]>([
  ['a missing call', 'FeedUnsupported', { kind: 'unknownCall' }],
  ['a tool error', 'FeedFailing', { kind: 'result', result: { content: [], isError: true } }],
  ['a reply of another shape', 'FeedFailing', answer({ items: [] })],
  ['too many changes', 'FeedFailing', answer({ changes: Array(1001).fill(1), cursor: '8' })],
  ['too large a change', 'FeedFailing', answer({ changes: ['x'.repeat(1 << 20)], cursor: '8' })],
])('%s is %s and stores nothing', async (_, state, reply) => {
  const { states, stored } = polling(() => reply);
  await jest.advanceTimersByTimeAsync(5000);
  expect([states, stored]).toEqual([[state], []]);
});

test('polling stops while there is no room', async () => {
  let room = false;
  const { calls, states } = polling([], { hasRoom: () => room });
  await jest.advanceTimersByTimeAsync(minute);
  expect(calls).toEqual([]);
  room = true;
  await jest.advanceTimersByTimeAsync(2000);
  expect(states).toEqual(['FeedFull', 'Polling']);
});

test('a feed ends when the tool needs the holder', async () => {
  const { ended } = polling([{ kind: 'needsHolder', message: 'Sign in.' }]);
  expect(await ended).toEqual({ kind: 'needsHolder', server: 'mail', message: 'Sign in.' });
});

test('a feed ends at once when it is stopped during a back-off', async () => {
  const { ended, stop } = polling(() => down);
  await jest.advanceTimersByTimeAsync(minute);
  stop.abort();
  expect(await ended).toEqual({ kind: 'stopped' });
  expect(jest.getTimerCount()).toBe(0);
});
