import { setTimeout as sleep } from 'node:timers/promises';

/** Doubles from `firstMs` to `maxMs`, with jitter so that retries that failed together part ways. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** failures, maxMs) * (0.75 + Math.random() / 4);
}

/** Returns early, without throwing, when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}
