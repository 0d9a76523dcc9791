import * as z from 'zod';
import { mebibyte } from './bounded-body.ts';
import { rewriteStrings } from './json.ts';
import { pause } from './pause.ts';
import { dataOf, type CallOutcome, type Tools } from './tools.ts';

const waitSeconds = 60;
/** Well above the wait, or every quiet minute would look like a failure. */
const timeoutMs = (waitSeconds + 30) * 1000;
const busyGapMs = 250;
const fullRecheckMs = 1000;
const maxQuietGapMs = 15_000;
const maxBackOffMs = 60_000;

const replySchema = z.object({
  changes: z
    .array(z.unknown())
    .max(1000)
    .refine((changes) => Buffer.byteLength(JSON.stringify(changes)) <= mebibyte),
  cursor: z.string().max(4096).nullish(),
});

export type FeedState = 'Polling' | 'FeedFull' | 'PeerUnavailable' | 'FeedUnsupported' | 'FeedFailing';
export type FeedEnd = { kind: 'needsHolder'; server: string; message: string } | { kind: 'stopped' };

export interface Feed {
  tools: Pick<Tools, 'call'>;
  holder: string;
  /** `<server>.<call>` */
  source: string;
  cursor: string | undefined;
  signal: AbortSignal;
  redact(text: string): string;
  hasRoom(): boolean;
  /**
   * Stores both together; `changes` is empty when only the cursor moved. The cursor advances once this resolves, so
   * after a rejection the same changes are fetched again.
   */
  onChanges(changes: unknown[], cursor: string | undefined): Promise<void>;
  /** Called when the state changes. */
  onState(state: FeedState): void;
}

/** Holds a tool's change feed open until the tool needs the holder or the signal aborts. */
export async function pollFeed(feed: Feed): Promise<FeedEnd> {
  const { tools, holder, source, signal } = feed;
  const server = source.slice(0, source.indexOf('.'));
  const call = source.slice(server.length + 1);
  let { cursor } = feed;
  let state: FeedState | undefined;
  let fruitless = 0;
  const enter = (next: FeedState) => state !== next && feed.onState((state = next));

  while (!signal.aborted) {
    if (!feed.hasRoom()) {
      enter('FeedFull');
      await pause(fullRecheckMs, signal);
      continue;
    }

    // Until the tool is known to work it is not asked to wait. That fixes "now" as a stored cursor at once, and shows
    // a recovery without a minute's delay.
    const holds = state === 'Polling';
    const startedAt = performance.now();
    const args = { since: cursor, wait_seconds: holds ? waitSeconds : 0 };
    const outcome = await tools.call(holder, server, call, args, { signal, timeoutMs });
    if (signal.aborted) break;
    if (outcome.kind === 'needsHolder') return { kind: 'needsHolder', server, message: feed.redact(outcome.message) };

    const stored = await store(feed, outcome, cursor);
    if ('failure' in stored) {
      enter(stored.failure);
      await pause(backOff(fruitless++, maxBackOffMs), signal);
      continue;
    }

    enter('Polling');
    cursor = stored.cursor;
    const tookMs = performance.now() - startedAt;
    // A tool that ignores the wait, or fails whenever it is asked to wait, is asked less and less often.
    if (stored.news || tookMs > maxQuietGapMs) fruitless = 0;
    if (stored.news) await pause(busyGapMs - tookMs, signal);
    else if (holds) await pause(backOff(fruitless++, maxQuietGapMs) - tookMs, signal);
  }
  return { kind: 'stopped' };
}

async function store(
  feed: Feed,
  outcome: Exclude<CallOutcome, { kind: 'needsHolder' }>,
  since: string | undefined,
): Promise<{ failure: FeedState } | { cursor: string | undefined; news: boolean }> {
  if (outcome.kind === 'unknownCall') return { failure: 'FeedUnsupported' };
  if (outcome.kind === 'unavailable') return { failure: 'PeerUnavailable' };
  const reply = outcome.result.isError ? undefined : replySchema.safeParse(dataOf(outcome.result)).data;
  if (!reply) return { failure: 'FeedFailing' };

  const cursor = reply.cursor || since;
  try {
    const changes = rewriteStrings(reply.changes, (text) => feed.redact(text));
    if (changes.length > 0 || cursor !== since) await feed.onChanges(changes, cursor);
  } catch {
    return { failure: 'FeedFailing' };
  }
  return { cursor, news: reply.changes.length > 0 && cursor !== since };
}

/** With jitter, so that a restarted tool is not met by every holder at once. */
function backOff(attempt: number, maxMs: number): number {
  return Math.min(1000 * 2 ** attempt, maxMs) * (0.5 + Math.random() / 2);
}
