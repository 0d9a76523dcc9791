import { addAbortListener } from 'node:events';
import { parseDuration } from '../../crds/duration.ts';
import { pause } from '../../egress/proxy/pause.ts';
import { listTools, type OfferedTools } from '../../egress/proxy/worker-requests.ts';
import type { ActiveRun, RunReason } from '../api/state.ts';
import type { ToolList } from '../api/worker.ts';
import type { HolderParts } from '../holders/parts.ts';
import type { AgentInForce } from '../holders/roster.ts';
import type { OpenRun } from '../journal/state.ts';
import { RoutineWorker, type Ending } from './routine-worker.ts';
import { changesForRun, runPrompt } from './run-prompt.ts';
import type { Taken } from './worker-pool.ts';
import { WorkerScope } from './worker-scope.ts';

const PEER_RECHECK_MS = 1000;

interface Ready {
  found: AgentInForce;
  scope: WorkerScope;
  tools: ToolList;
  taken: Taken<RoutineWorker>;
}

/** Takes one admitted slot through the queue and a worker. */
export class Run {
  phase: ActiveRun['phase'] = 'Queued';
  readonly #parts: HolderParts;
  readonly #key: string;
  readonly #open: OpenRun;
  readonly #stop = new AbortController();
  #ending: Ending | undefined;

  constructor(parts: HolderParts, key: string, open: OpenRun) {
    this.#parts = parts;
    this.#key = key;
    this.#open = open;
  }

  /** The first caller decides how it ends. With no ending, a run that has not started stays in the journal. */
  stop(ending?: Ending): void {
    if (this.#stop.signal.aborted) return;
    this.#ending = ending;
    this.#stop.abort();
  }

  async execute(): Promise<Ending | undefined> {
    const ready = await this.#prepare();
    if (!ready) return this.#ending;
    try {
      return await this.#work(ready);
    } finally {
      // Also ends whatever the worker left in flight.
      this.#stop.abort();
      ready.taken.release();
    }
  }

  /** Waits for the peers and a worker. Neither wait spends the cap, a retry or the timeout. */
  async #prepare(): Promise<Ready | undefined> {
    const { pod, roster, journal, terms } = this.#parts;
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const found = roster.get(this.#key);
      if (!found) break;
      const fail = (reason: RunReason) => this.stop({ outcome: 'Failed', reason });
      const scope = new WorkerScope(this.#parts, signal, { ...found, id: this.#open.id, fail });
      // A tool may be up and still fail this holder. After one such wait, no worker is taken until it serves them.
      const up = this.phase === 'PeerUnavailable' ? this.#offered(scope) : pod.peers.reachable(scope.servers);
      if (!(await this.#unlessStopped<unknown>(up))) {
        await this.#waitForPeers();
        continue;
      }

      this.#enter('Queued');
      const key = [terms.holder, this.#key, found.revision.digest, journal.state.skillsRevision].join();
      const start = () => new RoutineWorker(this.#parts, found);
      const taken = await pod.pool.take({ holder: terms.holder, kind: 'routine', key, start }, signal);
      if (!taken) break;

      // The queue may have been long: a peer may have gone, or the definition changed.
      const offered = await this.#unlessStopped(this.#offered(scope));
      const current = roster.get(this.#key)?.revision.digest === found.revision.digest;
      if (offered && current && !signal.aborted) return { found, scope, tools: scope.toolList(offered), taken };
      taken.release();
      if (!offered) await this.#waitForPeers();
    }
    this.stop({ outcome: 'Cancelled', reason: 'DefinitionRemoved' });
    return undefined;
  }

  /** Undefined while the model or one of the run's tools is down. */
  async #offered(scope: WorkerScope): Promise<OfferedTools | undefined> {
    const { peers, tools } = this.#parts.pod;
    if (!(await peers.reachable(scope.servers)) || scope.signal.aborted) return undefined;
    const offered = await listTools(tools, scope);
    return offered.unavailable.length === 0 ? offered : undefined;
  }

  /** A peer that hangs must not hold up a cancel or a revocation. */
  #unlessStopped<T>(work: Promise<T>): Promise<T | undefined> {
    const stopped = Promise.withResolvers<undefined>();
    const listener = addAbortListener(this.#stop.signal, () => stopped.resolve(undefined));
    return Promise.race([work, stopped.promise]).finally(() => listener[Symbol.dispose]());
  }

  async #waitForPeers(): Promise<void> {
    if (this.#stop.signal.aborted) return;
    this.#enter('PeerUnavailable');
    await pause(PEER_RECHECK_MS, this.#stop.signal);
  }

  async #work({ found: { agent, revision }, scope, tools, taken }: Ready): Promise<Ending> {
    const { pod, journal } = this.#parts;
    const { id, slot, passes, admittedAt } = this.#open;
    const { definition, digest } = revision;
    const changes = passes.length > 0 ? [] : changesForRun(agent.waiting);
    const prompt = runPrompt(definition, changes, passes);
    const at = Date.now();

    this.#enter('Running');
    pod.counters.queueWait.count++;
    pod.counters.queueWait.sumSeconds += Math.max(at - admittedAt, 0) / 1000;
    await journal.commit(
      [{ type: 'started', agent: this.#key, changes: changes.length, at }],
      [{ kind: 'run', agent: agent.name, run: id, phase: 'Started', definitionDigest: digest, slot }],
    );

    const timeout = setTimeout(() => this.stop({ outcome: 'TimedOut' }), parseDuration(pod.runtime.limits.runTimeout));
    const title = `${new Date(at).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
    const ending = await taken.worker.run(
      { type: 'run', runId: id, title, prompt, instructions: definition.instructions, tools },
      scope,
    );
    clearTimeout(timeout);
    return this.#ending ?? ending;
  }

  #enter(phase: ActiveRun['phase']): void {
    if (this.phase === phase) return;
    this.phase = phase;
    this.#parts.changed(this.#key);
  }
}
