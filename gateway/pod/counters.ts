import type { PodState } from '../api/state.ts';

export type Counters = PodState['counters'];

export function newCounters(): Counters {
  return {
    runs: {},
    skippedSlots: {},
    verdicts: {},
    workerStarts: {},
    tokens: 0,
    queueWait: { count: 0, sumSeconds: 0 },
  };
}

export function count(counter: Record<string, number>, label: string, by = 1): void {
  counter[label] = (counter[label] ?? 0) + by;
}
