import { request, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { HttpRefusal, messageOf, Refusal, UsageError } from '../failure.ts';
import type { KubeOptions } from '../options.ts';

const TIMEOUT_MS = 30_000;
const PAGE_SIZE = 500;

/** The few calls that the commands make of the Kubernetes API, as the kubeconfig's user. */
export class Cluster {
  readonly context: string;
  readonly namespace: string;
  readonly #config: KubeConfig;
  readonly #server: string;

  private constructor(config: KubeConfig, options: KubeOptions) {
    if (options.context) config.setCurrentContext(options.context);
    this.context = config.getCurrentContext();
    const server = config.getCurrentCluster()?.server;
    if (!server?.startsWith('https://')) {
      throw new UsageError(
        options.context
          ? `The kubeconfig has no context "${options.context}" with an https server.`
          : 'No cluster is configured. Set KUBECONFIG or pass --kubeconfig. Holders use "holdfast join LINK" instead.',
      );
    }
    this.namespace = options.namespace ?? config.getContextObject(this.context)?.namespace ?? 'default';
    this.#config = config;
    this.#server = server.replace(/\/$/, '');
  }

  static async connect(options: KubeOptions): Promise<Cluster> {
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
    const config = new KubeConfig();
    try {
      if (options.kubeconfig) config.loadFromFile(options.kubeconfig);
      else config.loadFromDefault();
    } catch (error) {
      // The parser's further lines would quote the file, credentials and all.
      throw new Refusal(`Cannot read the kubeconfig: ${messageOf(error).split('\n')[0]}`);
    }
    return new Cluster(config, options);
  }

  /** Asked anew for each request, since tokens from credential plugins expire. */
  async endpoint(path: string): Promise<{ url: string; options: RequestOptions }> {
    const options: RequestOptions = {};
    await this.#config.applyToHTTPSOptions(options);
    return { url: this.#server + path, options };
  }

  get<T>(path: string): Promise<T> {
    return this.send('GET', path);
  }

  async find<T>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch((error: unknown) => {
      if (error instanceof HttpRefusal && error.status === 404) return undefined;
      throw error;
    });
  }

  async list<T>(path: string, labelSelector = ''): Promise<T[]> {
    const items: T[] = [];
    let next = '';
    do {
      const query = new URLSearchParams({ labelSelector, limit: String(PAGE_SIZE), continue: next });
      const page = await this.get<{ items: T[]; metadata: { continue?: string } }>(`${path}?${query}`);
      items.push(...page.items);
      next = page.metadata.continue ?? '';
    } while (next);
    return items;
  }

  /** Null removes an annotation. With `uid`, an object that was re-created under that name is not touched. */
  annotate<T>(path: string, annotations: Record<string, string | null>, uid?: string): Promise<T> {
    return this.send('PATCH', `${path}?fieldManager=holdfast-cli`, { metadata: { annotations, uid } });
  }

  async send<T>(method: 'GET' | 'POST' | 'PATCH' | 'DELETE', path: string, body?: unknown): Promise<T> {
    const { url, options } = await this.endpoint(path);
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      ...options.headers,
      accept: 'application/json',
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'content-length': Buffer.byteLength(payload),
    };
    const [status, answer] = await new Promise<[number, string]>((resolve, reject) => {
      request(url, { ...options, method, headers, signal: AbortSignal.timeout(TIMEOUT_MS) }, (response) => {
        text(response).then((all) => resolve([response.statusCode ?? 0, all]), reject);
      })
        .on('error', reject)
        .end(payload);
    }).catch((error: unknown) => {
      throw new Refusal(`Cannot reach the cluster at ${this.#server}: ${messageOf(error)}`);
    });
    if (status >= 300) throw new HttpRefusal(status, explain(status, path, answer));
    return JSON.parse(answer) as T;
  }
}

function explain(status: number, path: string, answer: string): string {
  try {
    return (JSON.parse(answer) as { message: string }).message;
  } catch {
    if (status === 404 && path.startsWith('/apis/holdfast.dev/')) return 'Holdfast is not installed in this cluster.';
    return `The cluster answered ${status}: ${answer.slice(0, 200).trim()}`;
  }
}
