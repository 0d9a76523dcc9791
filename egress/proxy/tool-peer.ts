import http2, { type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import type { Duplex } from 'node:stream';
import { readyPath } from '../front/protocol.ts';
import { mebibyte } from './bounded-body.ts';
import type { PeerHealth } from './peer-health.ts';

export interface ToolResponse {
  status: number;
  headers: http2.IncomingHttpHeaders;
  stream: ClientHttp2Stream;
}

export interface ToolPeerOptions {
  url: URL;
  health: PeerHealth;
  /** Resolves only once the peer has proved a pinned identity. */
  connect: () => Promise<Duplex>;
  maxAgeMs: number;
}

/** One attested HTTP/2 connection to a tool, shared by every holder and replaced when it is old. */
export class ToolPeer {
  readonly #options: ToolPeerOptions;
  readonly #open = new Set<ClientHttp2Session>();
  #current: ClientHttp2Session | undefined;
  #connecting: Promise<ClientHttp2Session> | undefined;
  #closed = false;

  constructor(options: ToolPeerOptions) {
    this.#options = options;
  }

  get health(): PeerHealth {
    return this.#options.health;
  }

  /** Resolves with nothing if no response began. Aborting ends the stream. */
  async request(headers: http2.OutgoingHttpHeaders, body: string | undefined, signal: AbortSignal) {
    const { pathname, search } = this.#options.url;
    const response = await this.#send({ ':path': pathname + search, ...headers }, body, signal).catch(() => undefined);
    if (response) this.health.answered(response.status);
    else if (!signal.aborted) this.health.failed();
    return response;
  }

  async probe(signal: AbortSignal): Promise<boolean> {
    const { status, stream } = await this.#send({ ':path': readyPath }, undefined, signal);
    stream.resume();
    return status === 200;
  }

  close(): void {
    this.#closed = true;
    for (const session of this.#open) session.destroy();
  }

  async #send(headers: http2.OutgoingHttpHeaders, body: string | undefined, signal: AbortSignal) {
    const current = this.#current;
    const session = current && !current.closed && !current.destroyed ? current : await this.#connect();
    signal.throwIfAborted();
    const stream = session.request(headers, { endStream: body === undefined });
    if (body !== undefined) stream.end(body);
    const cancel = () => {
      stream.close(http2.constants.NGHTTP2_CANCEL);
      stream.destroy();
    };
    signal.addEventListener('abort', cancel);
    return new Promise<ToolResponse>((resolve, reject) => {
      stream.on('response', (head) => resolve({ status: Number(head[':status']), headers: head, stream }));
      stream.on('error', reject);
      stream.on('close', () => {
        signal.removeEventListener('abort', cancel);
        reject(new Error('The stream closed before a response.'));
      });
    });
  }

  #connect(): Promise<ClientHttp2Session> {
    if (this.#closed) return Promise.reject(new Error('The peer is closed.'));
    return (this.#connecting ??= this.#options
      .connect()
      .then((socket) => this.#adopt(socket))
      .finally(() => (this.#connecting = undefined)));
  }

  #adopt(socket: Duplex): ClientHttp2Session {
    const session = http2.connect(this.#options.url.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: mebibyte },
      maxSessionMemory: 256,
    });
    session.on('connect', () => session.destroyed || session.setLocalWindowSize(16 * mebibyte));
    // Each stream reports the failure for itself.
    session.on('error', () => undefined);
    // Closing lets streams in flight finish, while new ones go to a freshly attested connection.
    const ageing = setTimeout(() => session.close(), this.#options.maxAgeMs);
    const pinging = watchForSilence(session);
    session.on('close', () => {
      clearTimeout(ageing);
      clearInterval(pinging);
      this.#open.delete(session);
    });
    this.#open.add(session);
    if (this.#closed) session.destroy();
    return (this.#current = session);
  }
}

/** A cut that sends no reset would otherwise look like a quiet feed. Pings also keep load balancers from closing it. */
function watchForSilence(session: ClientHttp2Session): NodeJS.Timeout {
  let answered = true;
  return setInterval(() => {
    if (session.closed || session.destroyed) return;
    if (!answered) return session.destroy();
    answered = false;
    session.ping(() => (answered = true));
  }, 15_000);
}
