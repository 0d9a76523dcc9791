import { KubeConfig } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { ApiClient } from '../../../operator/kit/api-client.ts';
import { Informer } from '../../../operator/kit/informer.ts';
import { kitMetrics } from '../../../operator/kit/kit-metrics.ts';
import { cachedOf, pathOf, type Resource, type Served } from '../../../operator/kit/resource.ts';

export const jobs: Resource = { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs' };

/** The operator's own client, which costs the machine least, bound to one namespace. */
export class Api extends ApiClient {
  readonly namespace: string;
  readonly #writing = pLimit(16);

  constructor(kubeconfig: string, namespace: string) {
    const config = new KubeConfig();
    config.loadFromFile(kubeconfig);
    super(config, kitMetrics(new Registry()));
    this.namespace = namespace;
  }

  async createAll(resource: Resource, objects: object[]): Promise<void> {
    await this.#writing.map(objects, (object) => this.create(resource, this.namespace, object));
  }

  /** The API server's own way deletes one at a time. */
  async deleteAll(resource: Resource, labelSelector = ''): Promise<void> {
    const query = new URLSearchParams({ labelSelector }).toString();
    const { items } = await this.request<{ items: Served[] }>(
      `${pathOf(resource, { namespace: this.namespace })}?${query}`,
    );
    await this.#writing.map(items, ({ metadata }) => this.delete(resource, metadata));
  }

  /** Shows `see` each object, and then each change, until disposed of. */
  async watch<Raw extends Served>(resource: Resource, see: (object: Raw) => void): Promise<Disposable> {
    const stop = new AbortController();
    const kit = { api: this, log: pino(process.stderr), metrics: kitMetrics(new Registry()), signal: stop.signal };
    const strip = (raw: Raw) => {
      see(raw);
      return cachedOf(raw.metadata);
    };
    await new Informer(kit, { resource, namespaces: [this.namespace], strip }).synced;
    return { [Symbol.dispose]: () => stop.abort() };
  }
}
