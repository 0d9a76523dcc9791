import type { IncomingMessage } from 'node:http';
import { request, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { HttpRefusal, messageOf, Refusal } from '../failure.ts';
import type { KubeOptions } from '../options.ts';
import type { Access } from './access.ts';

const TIMEOUT_MS = 30_000;
const PAGE_SIZE = 500;

type Method = 'GET' | 'POST' | 'PATCH' | 'DELETE';

/** The few calls that the commands make of the Kubernetes API, as the kubeconfig's user. */
export class Cluster {
  readonly context: string;
  readonly namespace: string;
  readonly #access: Access;
  readonly #server: string;

  private constructor(access: Access, options: KubeOptions) {
    this.context = access.target.context;
    this.namespace = options.namespace ?? access.target.namespace ?? 'default';
    this.#access = access;
    this.#server = access.target.cluster.server;
  }

  static async connect(options: KubeOptions): Promise<Cluster> {
    const { Access } = await import('./access.ts');
    return new Cluster(await Access.choose(options), options);
  }

  /** For before a deadline starts, since a credential plugin may wait for a person. */
  async signIn(): Promise<void> {
    await this.#access.plugin?.credential();
  }

  /** Asked anew for each request, since credentials expire. */
  async endpoint(path: string): Promise<{ url: string; options: RequestOptions }> {
    return { url: this.#server + path, options: await this.#access.requestOptions() };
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

  async send<T>(method: Method, path: string, body?: unknown): Promise<T> {
    const response = await this.respond(method, path, { body });
    const answer = await text(response).catch((error: unknown) => {
      throw this.#unreachable(error);
    });
    const { statusCode: status = 0 } = response;
    if (status >= 300) throw new HttpRefusal(status, explain(status, path, answer));
    return JSON.parse(answer) as T;
  }

  /** The response, whatever its status. The caller reads it. */
  async respond(
    method: Method,
    path: string,
    { body, timeoutMs = TIMEOUT_MS }: { body?: unknown; timeoutMs?: number },
  ): Promise<IncomingMessage> {
    const { url, options } = await this.endpoint(path);
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      ...options.headers,
      accept: 'application/json',
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'content-length': Buffer.byteLength(payload),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, { ...options, method, headers, signal: AbortSignal.timeout(timeoutMs) }, resolve)
        .on('error', reject)
        .end(payload);
    }).catch((error: unknown) => {
      throw this.#unreachable(error);
    });
    // A credential can be revoked before it expires, and `wallet serve` runs for weeks.
    if (response.statusCode === 401) this.#access.plugin?.forget();
    return response;
  }

  #unreachable(cause: unknown): Refusal {
    const proxy = URL.parse(this.#access.proxy ?? '')?.host;
    const through = proxy ? ` through the proxy ${proxy}` : '';
    return new Refusal(`Cannot reach the cluster at ${this.#server}${through}: ${messageOf(cause)}`, { cause });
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
