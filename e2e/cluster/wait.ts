import { setTimeout as sleep } from 'node:timers/promises';

type Found<T> = Exclude<T, false | undefined | null | '' | 0>;

/** Polls until `probe` gives something truthy. A probe that throws has not succeeded yet. */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeoutMs = 120_000, intervalMs = 250 } = {},
): Promise<Found<T>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    let cause: unknown;
    try {
      const found = await probe();
      if (found) return found as Found<T>;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`Waited ${timeoutMs / 1000} s for ${what}.`, { cause });
    await sleep(intervalMs);
  }
}
