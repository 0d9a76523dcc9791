import type { RunOutcome, RunReason } from '../api/state.ts';
import type { FromWorker, RunMessage } from '../api/worker.ts';
import type { HolderParts } from '../holders/parts.ts';
import type { AgentInForce } from '../holders/roster.ts';
import type { Worker } from '../sandbox/worker.ts';
import { launchWorker } from './launch.ts';
import type { Pooled } from './worker-pool.ts';
import type { WorkerScope } from './worker-scope.ts';

export interface Ending {
  outcome: RunOutcome;
  reason?: RunReason;
}

/** Time for a cancelled run to write the end of its log. */
const CANCEL_GRACE_MS = 3000;

/** One agent's worker, which takes its runs one after another. */
export class RoutineWorker implements Pooled {
  readonly exited: Promise<unknown>;
  readonly #worker: Promise<Worker | undefined>;
  #current: { runId: string; scope: WorkerScope; end(ending: Ending): void } | undefined;
  #gone: Ending | undefined;

  constructor(parts: HolderParts, agent: AgentInForce) {
    const onMessage = (message: FromWorker) => {
      if (message.type !== 'ended' || message.runId !== this.#current?.runId) return;
      this.#current.end({ outcome: message.outcome, reason: message.outcome === 'Failed' ? 'ModelError' : undefined });
    };
    this.#worker = launchWorker(parts, { agent, scope: () => this.#current?.scope, onMessage });
    this.exited = this.#worker.then(async (worker) => {
      await worker?.exited;
      this.#gone = worker
        ? { outcome: 'Lost', reason: 'WorkerExited' }
        : { outcome: 'Failed', reason: 'WorkerFailedToStart' };
      this.#current?.end(this.#gone);
    });
  }

  /** Resolves only once the run can do nothing more. The scope's signal cancels it. */
  async run(message: RunMessage, scope: WorkerScope): Promise<Ending> {
    const worker = await this.#worker;
    if (this.#gone) return this.#gone;
    if (scope.signal.aborted) return { outcome: 'Cancelled' };

    const { promise, resolve } = Promise.withResolvers<Ending>();
    let grace: NodeJS.Timeout | undefined;
    const cancel = () => {
      worker?.send({ type: 'cancel', runId: message.runId });
      grace = setTimeout(() => void this.stop(), CANCEL_GRACE_MS);
    };
    this.#current = { runId: message.runId, scope, end: resolve };
    scope.signal.addEventListener('abort', cancel);
    worker?.send(message);

    const ending = await promise;
    scope.signal.removeEventListener('abort', cancel);
    clearTimeout(grace);
    this.#current = undefined;
    return ending;
  }

  async stop(): Promise<void> {
    await (await this.#worker)?.stop();
    await this.exited;
  }
}
