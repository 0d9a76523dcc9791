import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Server } from 'node:tls';
import { AttestationError } from '../evidence/attestation-error.ts';
import type { Attester } from '../ratls/attester.ts';
import { callerOf, serveAttested, type Caller } from '../ratls/server.ts';
import { isBelieved, refusalOf } from './admission.ts';
import { holderHeader, readyPath } from './protocol.ts';
import { refuse, Upstream } from './upstream.ts';

const maxToolStreams = 16_384;

export interface Front {
  /** Not yet listening. */
  server: Server;
  upstream: Upstream;
  /** Cuts whatever is in flight. */
  close(): Promise<void>;
}

/** Makes the upstream in the attester's configuration an attested peer. */
export function createFront(attester: Attester, apiKey?: string): Front {
  const { configuration } = attester;
  if (configuration.role === 'runtime' || (configuration.role === 'tool' && configuration.front.callers.anyRuntime)) {
    throw new AttestationError('ConfigurationInvalid', "This is not a front's configuration.");
  }
  const { role, front } = configuration;
  const upstream = new Upstream(role, front.upstream, apiKey);
  const isSigned = (caller: Caller) => caller.kind === 'attested' && isBelieved(front, caller.peer);

  const server = serveAttested({
    attester,
    // A hosted model has no use for a holder's key, so it is not told.
    http: role === 'tool' ? toolServer(upstream) : modelServer(upstream, front.upstream.container && isSigned),
    admit(caller) {
      if (caller.kind !== 'attested') return false;
      const reason = refusalOf(front, caller.peer);
      if (reason) throw new AttestationError(reason);
      return true;
    },
  });

  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  return {
    server,
    upstream,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
      return upstream.destroy();
    },
  };
}

function modelServer(upstream: Upstream, believes?: (caller: Caller) => boolean): http.Server {
  return http.createServer((request, response) => {
    if (request.url === readyPath) return void sendReadiness(upstream, response);
    if (request.method !== 'POST' || !request.url?.endsWith('/chat/completions')) {
      return refuse(response, 404, 'A model is served at POST /v1/chat/completions.');
    }
    void upstream.forward(request, response, believes?.(callerOf(request.socket)) ? holderOf(request) : undefined);
  });
}

/** Everyone whom a tool admits is a signed runtime, and so is believed. */
function toolServer(upstream: Upstream): http2.Http2Server {
  const server = http2.createServer({
    maxSessionMemory: 256,
    // Callers are attested, and one that drains cancels every long poll at once.
    streamResetBurst: maxToolStreams,
    streamResetRate: maxToolStreams,
    settings: { maxConcurrentStreams: maxToolStreams, initialWindowSize: 1024 * 1024 },
  });
  // Node's compatibility layer gives HTTP/2 the same requests and responses, under other types.
  (server as unknown as http.Server).on('request', (request, response) => {
    if (request.url === readyPath) void sendReadiness(upstream, response);
    else void upstream.forward(request, response, holderOf(request));
  });
  return server;
}

function holderOf({ headers }: IncomingMessage): string | undefined {
  const holder = headers[holderHeader];
  return typeof holder === 'string' ? holder : undefined;
}

async function sendReadiness(upstream: Upstream, response: ServerResponse): Promise<void> {
  sendReason(response, await upstream.reason());
}

export function sendReason(response: ServerResponse, reason: string): void {
  response.writeHead(reason === 'Ready' ? 200 : 503, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ reason }));
}
