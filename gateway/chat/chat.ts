import type { Socket } from 'node:net';
import { GatewayRefusal } from '../api/rpc.ts';
import type { FromWorker } from '../api/worker.ts';
import type { HolderParts } from '../holders/parts.ts';
import { definitionMounts, launchWorker, skillMounts } from '../runs/launch.ts';
import type { Pooled } from '../runs/worker-pool.ts';
import { WorkerScope } from '../runs/worker-scope.ts';
import type { Worker } from '../sandbox/worker.ts';

const WAIT_FOR_WORKER_MS = 60_000;
/** How long a turn may go on with no page open. A question to the holder would otherwise hold a worker for ever. */
const UNWATCHED_TURN_MS = 15 * 60_000;

/** A holder's one chat worker, kept in step with their definitions and runs. */
class ChatWorker implements Pooled {
  readonly exited: Promise<unknown>;
  /** Undefined if it stopped before its interface was up. */
  readonly ready: Promise<Worker | undefined>;
  busy = false;
  readonly #parts: HolderParts;
  readonly #worker: Promise<Worker | undefined>;
  #updating: Promise<void> = Promise.resolve();
  #mounted: string;
  #shown = '';

  constructor(parts: HolderParts, onActivity: () => void) {
    const ready = Promise.withResolvers<Worker | undefined>();
    const ended = new AbortController();
    const scope = new WorkerScope(parts, ended.signal);
    const onMessage = (message: FromWorker) => {
      if (message.type === 'ready') ready.resolve(this.#worker);
      if (message.type === 'activity') this.busy = message.busy;
      // A turn may have filled the folder, or made room in it.
      if (message.type === 'activity' && !message.busy) void parts.runs.measureStorage();
      onActivity();
    };
    this.#parts = parts;
    this.#mounted = this.#revisions();
    this.#worker = launchWorker(parts, { scope: () => scope, onMessage });
    this.ready = ready.promise;
    this.exited = this.#worker.then(async (worker) => {
      await worker?.exited;
      ended.abort();
      ready.resolve(undefined);
    });
    this.update();
  }

  update(): void {
    const { pod, terms } = this.#parts;
    this.#updating = this.#updating
      .then(() => this.#show())
      .catch((error: unknown) => {
        pod.events.fault('ChatUpdateFailed', error, terms.holder);
        void this.stop();
      });
  }

  async stop(): Promise<void> {
    await (await this.#worker)?.stop();
    await this.exited;
  }

  async #show(): Promise<void> {
    const worker = await this.#worker;
    const all = this.#parts.roster.all();
    const revisions = this.#revisions();
    if (revisions !== this.#mounted) await worker?.refresh(definitionMounts(all), skillMounts(this.#parts));
    this.#mounted = revisions;

    const workspaces = {
      agents: all.map(({ agent }) => agent.name),
      running: all.flatMap(({ agent }) => agent.run?.id ?? []),
    };
    if (JSON.stringify(workspaces) !== this.#shown) worker?.send({ type: 'workspaces', ...workspaces });
    this.#shown = JSON.stringify(workspaces);
  }

  #revisions(): string {
    const { roster, journal } = this.#parts;
    return [
      journal.state.skillsRevision,
      ...roster.all().map(({ agent, revision }) => `${revision.digest} ${agent.paused}`),
    ].join();
  }
}

/** Holds a place in the pool for the chat worker while a page is open or a turn is under way. */
export class Chat {
  readonly #parts: HolderParts;
  readonly #closed = new AbortController();
  #worker: ChatWorker | undefined;
  #taking: Promise<ChatWorker | undefined> | undefined;
  #release: (() => void) | undefined;
  #connections = 0;
  #unwatched: NodeJS.Timeout | undefined;

  constructor(parts: HolderParts) {
    this.#parts = parts;
  }

  async connect(): Promise<Socket> {
    const leave = () => {
      this.#connections--;
      this.#rest();
    };
    this.#connections++;
    try {
      const worker = await (await (this.#taking ??= this.#take()))?.ready;
      if (!worker)
        throw new GatewayRefusal(
          'ChatUnavailable',
          'Chat could not start: no worker is free, or it failed. Try again.',
        );
      await this.#parts.folder.makeRoom();
      return (await worker.connectUi()).once('close', leave);
    } catch (error) {
      leave();
      throw error;
    }
  }

  review(): void {
    this.#worker?.update();
  }

  close(): void {
    this.#closed.abort();
    this.#letGo();
  }

  async #take(): Promise<ChatWorker | undefined> {
    const { pod, terms } = this.#parts;
    const signal = AbortSignal.any([this.#closed.signal, AbortSignal.timeout(WAIT_FOR_WORKER_MS)]);
    const wanted = {
      holder: terms.holder,
      kind: 'chat',
      key: `${terms.holder},chat`,
      start: () => this.#start(),
    } as const;
    const taken = await pod.pool.take(wanted, signal);
    if (taken) this.#release = () => taken.release();
    else this.#taking = undefined;
    return taken?.worker;
  }

  #start(): ChatWorker {
    const worker = new ChatWorker(this.#parts, () => this.#rest());
    void worker.exited.then(() => {
      if (this.#worker !== worker) return;
      this.#worker = undefined;
      if (this.#release) this.#letGo();
    });
    return (this.#worker = worker);
  }

  #rest(): void {
    clearTimeout(this.#unwatched);
    if (this.#connections > 0 || !this.#release) return;
    if (this.#worker?.busy) this.#unwatched = setTimeout(() => this.#letGo(), UNWATCHED_TURN_MS).unref();
    else this.#letGo();
  }

  #letGo(): void {
    clearTimeout(this.#unwatched);
    this.#release?.();
    this.#release = undefined;
    this.#taking = undefined;
  }
}
