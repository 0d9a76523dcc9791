import { ApiError } from './api-client.ts';
import { backoffMs, pause } from './backoff.ts';
import type { Kit } from './kit.ts';
import { keyOf, pathOf, type Cached, type Resource, type Served } from './resource.ts';

const PAGE_SIZE = 250;
/** The API server mostly sends a bookmark each minute, so a longer silence may mean a dead watch. */
const SILENCE_MS = 90_000;

export interface InformerOptions<Raw, T> {
  resource: Resource;
  /** Empty for the whole cluster. */
  namespaces: string[];
  labelSelector?: string;
  /** Keeps only what reconcilers read. `previous` is the same object's last form, to save work. */
  strip(raw: Raw, previous: T | undefined): T;
  /** Further keys to file each object under, for `group`. */
  groupsOf?(object: T): string[];
  silenceMs?: number;
}

/** Either side is absent when the object appeared or went. */
export type Listener<T> = (object: T, change: { before?: T; after?: T }) => void;

interface Page<Raw> {
  items: Raw[];
  metadata: { resourceVersion: string; continue?: string };
}

type WatchEvent<Raw> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: Raw }
  | { type: 'ERROR'; object: { code: number; message: string } };

/** A cache of one resource, kept current by a paged list and then a watch. It never gives up. */
export class Informer<Raw extends Served, T extends Cached> {
  readonly resource: Resource;
  /** Resolves after the first complete list. */
  readonly synced: Promise<unknown>;
  readonly #kit: Kit;
  readonly #options: InformerOptions<Raw, T>;
  readonly #objects = new Map<string, T>();
  readonly #groups = new Map<string, Map<string, T>>();
  readonly #listeners = new Set<Listener<T>>();
  readonly #heardAt = new Map<string | undefined, number>();

  constructor(kit: Kit, options: InformerOptions<Raw, T>) {
    this.resource = options.resource;
    this.#kit = kit;
    this.#options = options;
    const scopes = options.namespaces.length > 0 ? options.namespaces : [undefined];
    this.synced = Promise.all(scopes.map((scope) => new Promise<void>((listed) => void this.#follow(scope, listed))));
    kit.metrics.watchAge(
      () => [{ resource: this.resource.plural }, (performance.now() - Math.min(...this.#heardAt.values())) / 1000],
      kit.signal,
    );
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  all(): MapIterator<T> {
    return this.#objects.values();
  }

  group(key: string): T[] {
    return [...(this.#groups.get(key)?.values() ?? [])];
  }

  groupSize(key: string): number {
    return this.#groups.get(key)?.size ?? 0;
  }

  /** Replays what is cached, then reports each change. */
  listen(listener: Listener<T>, signal: AbortSignal): void {
    for (const object of this.all()) listener(object, { after: object });
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  /** Takes the answer to a write, so that the next reconcile does not act on the form before it. */
  remember(raw: Raw): void {
    // An object that the cache lacks may have been deleted since; the watch will tell.
    if (this.get(keyOf(raw.metadata))?.uid === raw.metadata.uid) this.#store(raw, 'newer');
  }

  async #follow(namespace: string | undefined, listed: () => void): Promise<void> {
    const { signal, log } = this.#kit;
    const position = { version: '', failures: 0 };
    this.#heardAt.set(namespace, performance.now());
    while (!signal.aborted) {
      try {
        position.version ||= await this.#list(namespace);
        listed();
        await this.#watch(namespace, position);
      } catch (error) {
        if (signal.aborted) return;
        // 410: the version is too old. 504: it is too new, as after etcd was restored.
        if (error instanceof ApiError && [410, 504].includes(error.code)) position.version = '';
        else log.warn({ err: error, resource: this.resource.plural, namespace }, 'Cannot watch; retrying');
      }
      await pause(backoffMs(position.failures++, 50, 2_000), signal);
    }
  }

  async #list(namespace: string | undefined): Promise<string> {
    const seen = new Set<string>();
    let page: Page<Raw> | undefined;
    do {
      const query = { limit: String(PAGE_SIZE), continue: page?.metadata.continue ?? '' };
      page = await this.#kit.api.request<Page<Raw>>(this.#path(namespace, query));
      for (const raw of page.items) {
        seen.add(keyOf(raw.metadata));
        this.#store(raw, 'different');
      }
    } while (page.metadata.continue);
    for (const [key, object] of this.#objects) {
      if (!seen.has(key) && (namespace ?? object.namespace) === object.namespace) this.#replace(key, undefined);
    }
    this.#heardAt.set(namespace, performance.now());
    return page.metadata.resourceVersion;
  }

  async #watch(namespace: string | undefined, position: { version: string; failures: number }): Promise<void> {
    const stop = new AbortController();
    const abort = () => stop.abort();
    const deadline = setTimeout(abort, this.#options.silenceMs ?? SILENCE_MS);
    this.#kit.signal.addEventListener('abort', abort);
    try {
      const query = { watch: 'true', allowWatchBookmarks: 'true', resourceVersion: position.version };
      const stream = await this.#kit.api.open(this.#path(namespace, query), { signal: stop.signal });
      this.#heardAt.set(namespace, performance.now());
      let partial = '';
      for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
        const lines = (partial + chunk).split('\n');
        partial = lines.pop() ?? '';
        for (const line of lines) {
          position.version = this.#handle(JSON.parse(line) as WatchEvent<Raw>);
          position.failures = 0;
        }
        deadline.refresh();
        this.#heardAt.set(namespace, performance.now());
      }
    } catch (error) {
      if (!stop.signal.aborted) throw error;
      if (!this.#kit.signal.aborted && (await this.#isAhead(namespace, position.version))) position.version = '';
    } finally {
      clearTimeout(deadline);
      this.#kit.signal.removeEventListener('abort', abort);
    }
  }

  /** After etcd is restored, a watch from a version that it has yet to reach waits in silence. */
  async #isAhead(namespace: string | undefined, version: string): Promise<boolean> {
    const { metadata } = await this.#kit.api.request<Page<Raw>>(this.#path(namespace, { limit: '1' }));
    return Number(version) > Number(metadata.resourceVersion);
  }

  #handle(event: WatchEvent<Raw>): string {
    if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
    if (event.type === 'DELETED') this.#replace(keyOf(event.object.metadata), undefined);
    else if (event.type !== 'BOOKMARK') this.#store(event.object, 'newer');
    return event.object.metadata.resourceVersion;
  }

  #store(raw: Raw, when: 'newer' | 'different'): void {
    const key = keyOf(raw.metadata);
    const cached = this.get(key);
    const previous = cached?.uid === raw.metadata.uid ? cached : undefined;
    const lead = Number(raw.metadata.resourceVersion) - Number(previous?.resourceVersion);
    if (when === 'newer' ? lead <= 0 : lead === 0) return;
    try {
      this.#replace(key, this.#options.strip(raw, previous));
    } catch (error) {
      // One object that cannot be read must not stop the list or the watch for all the others.
      this.#kit.log.error({ err: error, resource: this.resource.plural, key }, 'Cannot read an object');
    }
  }

  #replace(key: string, after: T | undefined): void {
    const before = this.get(key);
    const object = after ?? before;
    if (!object) return;
    if (after) this.#objects.set(key, after);
    else this.#objects.delete(key);

    const [left = [], joined = []] = [before, after].map((each) => each && this.#options.groupsOf?.(each));
    for (const name of left) {
      const group = this.#groups.get(name);
      if (!joined.includes(name) && group?.delete(key) && group.size === 0) this.#groups.delete(name);
    }
    for (const name of joined)
      this.#groups.set(name, (this.#groups.get(name) ?? new Map<string, T>()).set(key, object));
    for (const listener of this.#listeners) listener(object, { before, after });
  }

  #path(namespace: string | undefined, query: Record<string, string>): string {
    const labelSelector = this.#options.labelSelector ?? '';
    return `${pathOf(this.resource, { namespace })}?${new URLSearchParams({ ...query, labelSelector }).toString()}`;
  }
}
