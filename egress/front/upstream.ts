import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { errors, Pool, type Dispatcher } from 'undici';
import { readBounded } from '../proxy/bounded-body.ts';
import { parseObject } from '../proxy/json.ts';
import type { FrontConfiguration } from './configuration.ts';
import { holderHeader, maxRequestBytes, modelSilence } from './protocol.ts';

// Only these cross the front. So no caller chooses the upstream's credentials, or names a holder unasked.
const requestHeader = /^(content-type|accept|last-event-id|mcp-(session-id|protocol-version|method|name|param-.+))$/;
const responseHeaders = ['content-type', 'retry-after', 'mcp-session-id'];
const probeTimeoutMs = 4000;
/** MCP's Python SDK starts a session, and keeps it for good, for every request that names none. */
const unknownSession = ['mcp-session-id', 'holdfast-probe'];

export type UpstreamReason = 'Ready' | 'UpstreamUnavailable' | 'UpstreamRefusedKey' | 'UpstreamExposed';

/** The server behind a front. Only its completions or MCP endpoint can be reached, never its other routes. */
export class Upstream {
  readonly #role: 'model' | 'tool';
  readonly #settings: FrontConfiguration['upstream'];
  readonly #url: URL;
  readonly #pool: Pool;
  readonly #credentials: string[];
  #probed: { reason: Promise<UpstreamReason>; until: number } | undefined;

  constructor(role: 'model' | 'tool', settings: FrontConfiguration['upstream'], apiKey: string | undefined) {
    this.#role = role;
    this.#settings = settings;
    this.#url = new URL(settings.url);
    this.#credentials = apiKey === undefined ? [] : ['authorization', `Bearer ${apiKey}`];
    // The caller has its own, shorter deadlines; these only free what a vanished caller left.
    const timeout = modelSilence.withinReplyMs + 60_000;
    this.#pool = new Pool(this.#url.origin, { allowH2: false, headersTimeout: timeout, bodyTimeout: timeout });
  }

  async forward(request: IncomingMessage, response: ServerResponse, holder: string | undefined): Promise<void> {
    const body = await readBounded(request, maxRequestBytes).catch(() => undefined);
    if (!body) return refuse(response, 413, 'A request may hold 16 MiB.');

    const headers = [...this.#credentials];
    for (const [name, value] of Object.entries(request.headers)) {
      if (typeof value === 'string' && requestHeader.test(name)) headers.push(name, value);
    }
    if (holder !== undefined) headers.push(holderHeader, holder);
    const path = this.#pathOf('/chat/completions');
    this.#pool.dispatch({ method: String(request.method), path, headers, body: this.#trim(body) }, new Pipe(response));
  }

  reason(): Promise<UpstreamReason> {
    const now = performance.now();
    if (this.#probed && now < this.#probed.until) return this.#probed.reason;
    const probed = { reason: this.#probe(), until: Infinity };
    // A hosted service is not asked every second while it is well.
    const freshMs = (reason: UpstreamReason) => (reason === 'Ready' && !this.#settings.container ? 10_000 : 250);
    void probed.reason.then((reason) => (probed.until = performance.now() + freshMs(reason)));
    return (this.#probed = probed).reason;
  }

  /** Resolves when the requests in flight have ended. */
  drain(): Promise<void> {
    return this.#pool.close();
  }

  destroy(): Promise<void> {
    return this.#pool.destroy();
  }

  async #probe(): Promise<UpstreamReason> {
    try {
      const { statusCode, body } = await this.#pool.request({
        method: this.#role === 'model' ? 'GET' : 'OPTIONS',
        path: this.#pathOf('/models'),
        headers: this.#role === 'model' ? this.#credentials : [...this.#credentials, ...unknownSession],
        signal: AbortSignal.timeout(probeTimeoutMs),
      });
      await body.dump();
      if (statusCode === 401) return 'UpstreamRefusedKey';
      if (this.#settings.container && (await this.#listensEverywhere())) return 'UpstreamExposed';
      // llama.cpp answers 503 while it loads. Any other answer, even "no such route", shows a live server.
      return [502, 503, 504].includes(statusCode) ? 'UpstreamUnavailable' : 'Ready';
    } catch {
      return 'UpstreamUnavailable';
    }
  }

  /** A server that the cluster could reach around the front also answers on the rest of the loopback range. */
  async #listensEverywhere(): Promise<boolean> {
    const socket = connect(Number(this.#url.port || (this.#url.protocol === 'https:' ? 443 : 80)), '127.0.0.2');
    const connected = await once(socket, 'connect', { signal: AbortSignal.timeout(probeTimeoutMs) }).catch(() => false);
    socket.destroy();
    return connected !== false;
  }

  #pathOf(modelRoute: string): string {
    const { pathname } = this.#url;
    return this.#role === 'model' ? pathname.replace(/\/$/, '') + modelRoute : pathname;
  }

  #trim(body: Buffer): Buffer {
    const { dropFields } = this.#settings;
    const fields = dropFields && parseObject(body.toString());
    if (!fields) return body;
    for (const name of dropFields) delete fields[name];
    return Buffer.from(JSON.stringify(fields));
  }
}

export function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }));
}

/** Passes each chunk on as it comes, at the caller's pace. */
class Pipe implements Dispatcher.DispatchHandler {
  readonly #response: ServerResponse;
  #controller: Dispatcher.DispatchController | undefined;
  #started = false;
  #over = false;

  constructor(response: ServerResponse) {
    this.#response = response;
    response.on('close', () => {
      if (!this.#over) this.#controller?.abort(new errors.RequestAbortedError());
      this.#over = true;
    });
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#over) controller.abort(new errors.RequestAbortedError());
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    const passed: OutgoingHttpHeaders = { 'x-accel-buffering': 'no' };
    for (const name of responseHeaders) if (typeof headers[name] === 'string') passed[name] = headers[name];
    this.#response.writeHead(status, passed);
    // Headers share a packet with the first chunk if that is here already, and do not wait for it otherwise.
    queueMicrotask(() => this.#started || this.#over || this.#response.flushHeaders());
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#started = true;
    if (this.#response.write(chunk)) return;
    controller.pause();
    this.#response.once('drain', () => controller.resume());
  }

  onResponseEnd(): void {
    this.#over = true;
    this.#response.end();
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    if (this.#over) return;
    this.#over = true;
    // With an error, so that an HTTP/2 stream is reset rather than ended as if it were whole.
    if (this.#response.headersSent) this.#response.destroy(error);
    else refuse(this.#response, 502, 'The server behind the front did not answer.');
  }
}
