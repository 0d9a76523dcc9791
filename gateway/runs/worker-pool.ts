import type { WorkerKind } from '../api/worker.ts';

export interface Pooled {
  /** Never rejects. */
  readonly exited: Promise<unknown>;
  stop(): Promise<void>;
}

export interface Wanted<Worker extends Pooled> {
  holder: string;
  kind: WorkerKind;
  /** An idle worker is used again only under the same key, which must name its holder, agent and revision. */
  key: string;
  start(): Worker;
}

export interface Taken<Worker extends Pooled> {
  worker: Worker;
  release(): void;
}

interface Place {
  wanted: Wanted<Pooled>;
  worker: Pooled;
  use: 'busy' | 'idle' | 'stopping';
  idleTimer?: NodeJS.Timeout;
}

interface Waiter {
  wanted: Wanted<Pooled>;
  grant(taken: Taken<Pooled>): void;
}

const LONGEST_YIELD_MS = 250;
const IDLE_MS: Record<WorkerKind, number> = { routine: 20_000, chat: 300_000 };

/** Bounds the workers that are awake in a pod, and shares them fairly between holders. */
export class WorkerPool {
  /** In the order of their last release, so the first idle one has rested longest. */
  readonly #places = new Set<Place>();
  readonly #waiting: Record<WorkerKind, Map<string, Set<Waiter>>> = { routine: new Map(), chat: new Map() };
  readonly #idleMs: Record<WorkerKind, number>;
  readonly #onChange: (holder: string) => void;
  #size = 2;
  #holds = 0;
  #unheld = Promise.withResolvers<void>();
  #scheduled = false;

  /** `onChange` hears of each worker that starts or stops. */
  constructor(onChange: (holder: string) => void, idleMs = IDLE_MS) {
    this.#onChange = onChange;
    this.#idleMs = idleMs;
  }

  resize(size: number): void {
    this.#size = size;
    this.#schedule();
  }

  /** Starts no run until the returned function is called. */
  hold(): () => void {
    if (this.#holds++ === 0) {
      this.#unheld = Promise.withResolvers();
      setTimeout(this.#unheld.resolve, LONGEST_YIELD_MS).unref();
    }
    return () => {
      if (--this.#holds === 0) this.#unheld.resolve();
      this.#schedule();
    };
  }

  /** Lets other work stand aside for a hold too, though never for long: a slow disk must not silence the pod. */
  async afterHolds(): Promise<void> {
    if (this.#holds > 0) await this.#unheld.promise;
  }

  awake(holder?: string): number {
    return holder === undefined ? this.#places.size : this.#count((place) => place.wanted.holder === holder);
  }

  /** Resolves with nothing if the signal aborts first. */
  take<Worker extends Pooled>(wanted: Wanted<Worker>, signal: AbortSignal): Promise<Taken<Worker> | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const queues = this.#waiting[wanted.kind];
      const queue = queues.get(wanted.holder) ?? new Set();
      const leave = (taken?: Taken<Pooled>) => {
        signal.removeEventListener('abort', abandon);
        queue.delete(waiter);
        queues.delete(wanted.holder);
        // Going to the back of the line gives equals their turns.
        if (queue.size > 0) queues.set(wanted.holder, queue);
        resolve(taken as Taken<Worker> | undefined);
      };
      const abandon = () => leave();
      const waiter: Waiter = { wanted, grant: leave };
      signal.addEventListener('abort', abandon);
      queues.set(wanted.holder, queue.add(waiter));
      this.#schedule();
    });
  }

  async stopAll(holder: string): Promise<void> {
    await Promise.all(
      [...this.#places].filter((place) => place.wanted.holder === holder).map((place) => this.#stop(place)),
    );
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#serve('chat');
      if (this.#holds === 0) this.#serve('routine');
    });
  }

  #serve(kind: WorkerKind): void {
    // Each kind leaves the other some room: a burst of runs cannot lock people out of chat, nor chat stop all runs.
    const share = Math.max(1, this.#size - Math.ceil(this.#size / 8));
    let room = share - this.#count((place) => place.use === 'busy' && place.wanted.kind === kind);
    for (; room > 0; room--) {
      const waiter = this.#fairest(kind);
      if (!waiter) return;
      const warm = [...this.#places].find((place) => place.use === 'idle' && place.wanted.key === waiter.wanted.key);
      if (!warm && this.#places.size >= this.#size) return this.#makeRoom(kind, room);
      this.#grant(waiter, warm ?? this.#start(waiter.wanted));
    }
  }

  /** The longest waiter of the holder who is using the fewest workers. */
  #fairest(kind: WorkerKind): Waiter | undefined {
    const busy = Map.groupBy(
      [...this.#places].filter((place) => place.use === 'busy'),
      (place) => place.wanted.holder,
    );
    let best: { queue: Set<Waiter>; using: number } | undefined;
    for (const [holder, queue] of this.#waiting[kind]) {
      const using = busy.get(holder)?.length ?? 0;
      if (!best || using < best.using) best = { queue, using };
      if (using === 0) break;
    }
    return best?.queue.values().next().value;
  }

  #makeRoom(kind: WorkerKind, room: number): void {
    const waiting = this.#waiting[kind].values().reduce((sum, queue) => sum + queue.size, 0);
    const needed = Math.min(room, waiting) - this.#count((place) => place.use === 'stopping');
    const idle = [...this.#places].filter((place) => place.use === 'idle');
    for (const place of idle.slice(0, Math.max(needed, 0))) void this.#stop(place);
  }

  #start(wanted: Wanted<Pooled>): Place {
    const place: Place = { wanted, worker: wanted.start(), use: 'busy' };
    this.#places.add(place);
    this.#onChange(wanted.holder);
    void place.worker.exited.then(() => {
      clearTimeout(place.idleTimer);
      this.#places.delete(place);
      this.#onChange(wanted.holder);
      this.#schedule();
    });
    return place;
  }

  #grant(waiter: Waiter, place: Place): void {
    clearTimeout(place.idleTimer);
    place.use = 'busy';
    const release = () => {
      if (place.use !== 'busy' || !this.#places.delete(place)) return;
      this.#places.add(place);
      place.use = 'idle';
      place.idleTimer = setTimeout(() => void this.#stop(place), this.#idleMs[place.wanted.kind]).unref();
      this.#schedule();
    };
    waiter.grant({ worker: place.worker, release });
  }

  #stop(place: Place): Promise<void> {
    clearTimeout(place.idleTimer);
    place.use = 'stopping';
    return place.worker.stop();
  }

  #count(matches: (place: Place) => boolean): number {
    return this.#places.values().reduce((sum, place) => sum + Number(matches(place)), 0);
  }
}
