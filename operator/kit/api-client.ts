import { connect, type ClientHttp2Session, type ClientHttp2Stream, type IncomingHttpHeaders } from 'node:http2';
import type { RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node';
import type { KitMetrics } from './kit-metrics.ts';
import { pathOf, type ObjectRef, type Resource } from './resource.ts';

const REQUEST_TIMEOUT_MS = 30_000;
const MAX_TRIES = 10;
const CREDENTIALS_MAX_AGE_MS = 30_000;
const PING_INTERVAL_MS = 5_000;
const WINDOW_BYTES = 4 * 2 ** 20;
const FIELD_MANAGER = 'holdfast-operator';

export class ApiError extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.name = 'ApiError';
    this.code = code;
  }
}

/** For `catch`: turns the listed HTTP codes into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && codes.includes(error.code)) return undefined;
    throw error;
  };
}

interface Call {
  method?: string;
  body?: unknown;
  contentType?: string;
  signal?: AbortSignal;
}

/** All requests and watches share one HTTP/2 connection. client-node opens a TLS connection for each request. */
export class ApiClient {
  readonly #config: KubeConfig;
  readonly #server: URL;
  readonly #metrics: KitMetrics;
  #session?: ClientHttp2Session;
  #credentials?: { options: RequestOptions; at: number };

  constructor(config: KubeConfig, metrics: KitMetrics) {
    const server = config.getCurrentCluster()?.server;
    if (!server) throw new Error('The kubeconfig has no current cluster. Set KUBECONFIG or pass --kubeconfig.');
    this.#config = config;
    this.#server = new URL(server);
    this.#metrics = metrics;
  }

  async request<T>(path: string, call: Call = {}): Promise<T> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), REQUEST_TIMEOUT_MS);
    try {
      return JSON.parse(await text(await this.open(path, { signal: timeout.signal, ...call }))) as T;
    } finally {
      clearTimeout(timer);
    }
  }

  get<T>(resource: Resource, ref: ObjectRef): Promise<T | undefined> {
    return this.request<T>(pathOf(resource, ref)).catch(ignoring(404));
  }

  create<T>(resource: Resource, namespace: string, object: object): Promise<T> {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    return this.request(pathOf(resource, { namespace }), { method: 'POST', body });
  }

  /** Server-side apply: fields that an earlier apply set, and this one omits, are removed. */
  apply<T>(resource: Resource, ref: ObjectRef, object: object): Promise<T> {
    return this.request(`${pathOf(resource, ref)}?fieldManager=${FIELD_MANAGER}&force=true`, {
      method: 'PATCH',
      contentType: 'application/apply-patch+yaml',
      body: { apiVersion: resource.apiVersion, kind: resource.kind, ...object },
    });
  }

  merge<T>(resource: Resource, ref: ObjectRef, body: object): Promise<T> {
    return this.request(pathOf(resource, ref), { method: 'PATCH', contentType: 'application/merge-patch+json', body });
  }

  /** The uid keeps a stale cache from deleting a successor with the same name. */
  async delete(resource: Resource, ref: ObjectRef & { uid: string }): Promise<void> {
    const body = { preconditions: { uid: ref.uid } };
    await this.request(pathOf(resource, ref), { method: 'DELETE', body }).catch(ignoring(404, 409));
  }

  /** Resolves with the body of a successful response. A server that sheds load says when to come back. */
  async open(path: string, call: Call): Promise<ClientHttp2Stream> {
    for (let tries = 1; ; tries++) {
      const { code, retryAfter, stream } = await this.#send(path, call);
      if (code < 300) return stream;
      if (code === 401) this.#credentials = undefined;
      const error = new ApiError(code, messageOf(await text(stream)));
      if (![429, 503].includes(code) || !(retryAfter >= 0) || tries === MAX_TRIES) throw error;
      await sleep(retryAfter * 1000, undefined, { signal: call.signal }).catch(() => Promise.reject(error));
    }
  }

  close(): void {
    this.#session?.destroy();
  }

  async #send(path: string, { method = 'GET', body, contentType, signal }: Call) {
    const options = await this.#currentCredentials();
    const stream = this.#connected(options).request(
      {
        ...(options.headers as IncomingHttpHeaders),
        ':method': method,
        ':path': this.#server.pathname.replace(/\/$/, '') + path,
        'user-agent': FIELD_MANAGER,
        'content-type': contentType ?? 'application/json',
        accept: 'application/json',
      },
      { signal, endStream: body === undefined },
    );
    if (body !== undefined) stream.end(JSON.stringify(body));

    let code: number | undefined;
    try {
      const headers = await new Promise<IncomingHttpHeaders>((resolve, reject) => {
        stream.once('response', resolve).on('error', reject);
        stream.once('close', () => code ?? reject(new Error(`The API server dropped ${method} ${path}.`)));
      });
      code = Number(headers[':status']);
      return { code, retryAfter: Number(headers['retry-after']), stream };
    } finally {
      this.#metrics.requests.inc({ code: code ?? '<error>', method, host: this.#server.host });
    }
  }

  async #currentCredentials(): Promise<RequestOptions> {
    if (!this.#credentials || performance.now() - this.#credentials.at > CREDENTIALS_MAX_AGE_MS) {
      const options: RequestOptions = { headers: {} };
      await this.#config.applyToHTTPSOptions(options);
      this.#credentials = { options, at: performance.now() };
    }
    return this.#credentials.options;
  }

  #connected({ ca, cert, key, servername, rejectUnauthorized }: RequestOptions): ClientHttp2Session {
    if (this.#session && !this.#session.closed && !this.#session.destroyed) return this.#session;
    const session = connect(this.#server.origin, {
      ...{ ca, cert, key, servername, rejectUnauthorized },
      settings: { initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: 64,
    });
    // Each open stream gets the same error.
    session.on('error', () => undefined);
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));

    // A connection that a load balancer dropped in silence would otherwise hang every request on it.
    let missed = 0;
    const pinger = setInterval(() => {
      if (missed++ >= 2) session.destroy(new Error('The API server stopped answering.'));
      else if (!session.connecting && !session.destroyed) session.ping((error) => (missed = error ? missed : 0));
    }, PING_INTERVAL_MS).unref();
    session.once('close', () => clearInterval(pinger));
    return (this.#session = session);
  }
}

/** A proxy in front of the API server answers with plain text, not a Status. */
function messageOf(body: string): string {
  try {
    return (JSON.parse(body) as { message: string }).message;
  } catch {
    return body.slice(0, 200);
  }
}
