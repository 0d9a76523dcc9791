import { Alarms } from './alarms.ts';
import { backoffMs } from './backoff.ts';
import type { Kit } from './kit.ts';

/** Nothing: wait for the next change. `retry`: again with back-off, though nothing failed. `at`: again at that time. */
export type Outcome = undefined | 'retry' | { at: number };

export interface QueueOptions {
  name: string;
  concurrency: number;
  /** Must be safe to repeat. A throw is logged and retried with back-off. */
  reconcile(key: string): Promise<Outcome>;
  firstBackoffMs?: number;
  maxBackoffMs?: number;
}

/** Carries keys, never events. A key is reconciled once however often it was added, and never twice at a time. */
export class WorkQueue {
  readonly #kit: Omit<Kit, 'api'>;
  readonly #options: QueueOptions;
  readonly #labels: { name: string; controller: string };
  /** Both map a key to when it got there. */
  readonly #waiting = new Map<string, number>();
  readonly #running = new Map<string, number>();
  readonly #addedWhileRunning = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #alarms = new Alarms((key) => this.add(key));
  #scheduled = false;
  #uncountedAdds = 0;

  constructor(kit: Omit<Kit, 'api'>, options: QueueOptions) {
    this.#kit = kit;
    this.#options = options;
    const { metrics, signal } = kit;
    const controller = options.name;
    this.#labels = { name: controller, controller };
    metrics.reconcileErrors.inc({ controller }, 0);
    metrics.retries.inc(this.#labels, 0);
    for (const result of ['success', 'error', 'requeue', 'requeue_after'])
      metrics.reconciles.inc({ controller, result }, 0);
    metrics.depth(() => [this.#labels, this.#waiting.size], signal);
    metrics.activeWorkers(() => [{ controller }, this.#running.size], signal);
    metrics.maxWorkers(() => [{ controller }, options.concurrency], signal);
    metrics.longestRunning(() => {
      const [oldest = performance.now()] = this.#running.values();
      return [this.#labels, (performance.now() - oldest) / 1000];
    }, signal);
    signal.addEventListener('abort', () => this.#alarms.clearAll());
  }

  add(key: string): void {
    if (this.#running.has(key)) this.#addedWhileRunning.add(key);
    else if (!this.#waiting.has(key)) {
      this.#waiting.set(key, performance.now());
      this.#uncountedAdds++;
      this.#schedule();
    }
  }

  /** Everything that adds the key during the delay shares one reconcile. */
  addAfter(key: string, delayMs: number): void {
    if (!this.#kit.signal.aborted && !this.#waiting.has(key)) this.#alarms.set(key, Date.now() + delayMs);
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#kit.metrics.adds.inc(this.#labels, this.#uncountedAdds);
      this.#uncountedAdds = 0;
      for (const [key, addedAt] of this.#waiting) {
        if (this.#running.size >= this.#options.concurrency || this.#kit.signal.aborted) return;
        this.#waiting.delete(key);
        void this.#run(key, addedAt);
      }
    });
  }

  async #run(key: string, addedAt: number): Promise<void> {
    const { metrics, log, signal } = this.#kit;
    const { name: controller, firstBackoffMs = 5, maxBackoffMs = 30_000 } = this.#options;
    const startedAt = performance.now();
    this.#running.set(key, startedAt);
    this.#alarms.clear(key);
    let outcome: Outcome | 'error';
    try {
      outcome = await this.#options.reconcile(key);
    } catch (error) {
      outcome = 'error';
      if (!signal.aborted) log.error({ err: error, controller, key }, 'Reconcile failed; retrying');
    }
    this.#running.delete(key);
    if (signal.aborted) return;

    if (typeof outcome === 'string') {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      this.addAfter(key, Math.round(backoffMs(failures, firstBackoffMs, maxBackoffMs)));
      metrics.retries.inc(this.#labels);
      if (outcome === 'error') metrics.reconcileErrors.inc({ controller });
    } else {
      this.#failures.delete(key);
      if (outcome) this.#alarms.set(key, outcome.at);
    }
    metrics.reconciles.inc({ controller, result: resultOf(outcome) });
    metrics.reconcileTime.observe({ controller }, (performance.now() - startedAt) / 1000);
    metrics.queueTime.observe(this.#labels, (startedAt - addedAt) / 1000);
    if (this.#addedWhileRunning.delete(key)) this.add(key);
    if (this.#waiting.size > 0) this.#schedule();
  }
}

function resultOf(outcome: Outcome | 'error'): string {
  if (typeof outcome === 'object') return 'requeue_after';
  return outcome === 'retry' ? 'requeue' : (outcome ?? 'success');
}
