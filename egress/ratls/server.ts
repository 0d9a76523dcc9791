import { Server as HttpServer } from 'node:http';
import type { Http2Server } from 'node:http2';
import type { Duplex } from 'node:stream';
import { createServer, type Server, type TLSSocket } from 'node:tls';
import { AttestationError } from '../evidence/attestation-error.ts';
import { readyForHttp2 } from '../front/http2-handover.ts';
import type { Attested } from '../identity/attested.ts';
import { verify } from '../keys/signed.ts';
import type { Attester } from './attester.ts';
import { bindingsOf } from './binding.ts';
import { readFrame, writeFrame } from './frames.ts';
import {
  credentialSchema,
  HANDSHAKE_TIMEOUT_MS,
  helloSchema,
  KEY_PROOF_PURPOSE,
  keyProofSchema,
  MAX_CONNECTION_AGE_MS,
  MAX_FRAME_BYTES,
  MAX_HELLO_BYTES,
  type CredentialMessage,
} from './messages.ts';
import { verifyEvidence } from './verify-evidence.ts';

export type Caller = { kind: 'key'; key: string } | { kind: 'attested'; peer: Attested } | { kind: 'anonymous' };

export interface ServeOptions {
  attester: Attester;
  /** Gets each admitted connection. It must not listen by itself. */
  http: HttpServer | Http2Server;
  /** Throws, or returns false, to refuse. Without it everyone is admitted, and routes must ask `callerOf`. */
  admit?: (caller: Caller) => void | boolean | Promise<void | boolean>;
  timeoutMs?: number;
  maxAgeMs?: number;
}

const MAX_HANDSHAKES = 256;
const MAX_CONNECTIONS = 8192;
/** A minute more than clients allow themselves, so that they are the ones to hang up. */
const MAX_AGE_MS = MAX_CONNECTION_AGE_MS + 60_000;

const admissions = new WeakMap<Duplex, { caller: Caller; at: number }>();

/** Who is at the other end of a request's socket, as proved on that connection. */
export function callerOf(socket: Duplex): Caller {
  return admissions.get(socket)?.caller ?? { kind: 'anonymous' };
}

/** A TLS server, not yet listening, that hands a connection to `http` only after the evidence exchange. */
export function serveAttested(options: ServeOptions): Server {
  const { attester, http, timeoutMs = HANDSHAKE_TIMEOUT_MS, maxAgeMs = MAX_AGE_MS } = options;
  const { key, cert } = attester.certificate;
  const handshakes = new Set<TLSSocket>();

  const server = createServer(
    { key, cert, minVersion: 'TLSv1.3', handshakeTimeout: timeoutMs, noDelay: true },
    (socket) => {
      // The oldest gives way, so that idle connections cannot lock honest callers out.
      const [oldest] = handshakes;
      if (oldest && handshakes.size >= MAX_HANDSHAKES) {
        handshakes.delete(oldest);
        oldest.destroy();
      }
      handshakes.add(socket);
      const deadline = setTimeout(() => socket.destroy(), timeoutMs);
      const finish = () => {
        clearTimeout(deadline);
        handshakes.delete(socket);
      };
      socket.on('error', () => socket.destroy()).once('close', finish);

      exchange(socket, options).then(
        async (caller) => {
          finish();
          if (socket.destroyed) return;
          admissions.set(socket, { caller, at: performance.now() });
          writeFrame(socket, { admitted: true });
          if (!(http instanceof HttpServer)) await readyForHttp2(socket);
          if (!socket.destroyed) http.emit('connection', socket);
        },
        (error: unknown) => {
          writeFrame(socket, { refused: error instanceof AttestationError ? error.reason : 'CallerRefused' });
          socket.destroySoon();
        },
      );
    },
  );
  server.maxConnections = MAX_CONNECTIONS;
  server.on('tlsClientError', (_error, socket) => socket.destroy());

  retireOldConnections(http, maxAgeMs);
  // Node enforces header and request deadlines, and tracks connections, only for a server that has begun to listen.
  server.once('listening', () => http.emit('listening'));
  server.once('close', () => http.close());
  return server;
}

/** A caller's proof ages too. Requests in progress finish; the next one needs a new connection. */
function retireOldConnections(http: HttpServer | Http2Server, maxAgeMs: number): void {
  if (http instanceof HttpServer) {
    http.keepAliveTimeout = maxAgeMs;
    http.prependListener('request', (request, response) => {
      const admittedAt = admissions.get(request.socket)?.at ?? 0;
      if (performance.now() - admittedAt > maxAgeMs) response.shouldKeepAlive = false;
    });
    return;
  }
  http.on('session', (session) => {
    const timer = setTimeout(() => session.close(), maxAgeMs).unref();
    session.once('close', () => clearTimeout(timer));
  });
}

async function exchange(socket: TLSSocket, { attester, admit }: ServeOptions): Promise<Caller> {
  const { context } = await readFrame(socket, helloSchema, MAX_HELLO_BYTES);
  const bindings = bindingsOf(socket, attester.certificate.publicKey, Buffer.from(context, 'base64'));
  writeFrame(socket, { evidence: await attester.prove(bindings.server, 'server') });

  const caller = await identify(await readFrame(socket, credentialSchema, MAX_FRAME_BYTES), bindings.client);
  if (caller.kind === 'attested' && caller.peer.platform === 'simulated' && attester.platform !== 'simulated') {
    throw new AttestationError('SimulationRefused');
  }
  if ((await admit?.(caller)) === false) throw new AttestationError('CallerRefused');
  return caller;
}

async function identify(credential: CredentialMessage, binding: Buffer): Promise<Caller> {
  switch (credential.kind) {
    case 'anonymous':
      return credential;
    case 'attested':
      return { kind: 'attested', peer: await verifyEvidence(credential.evidence, binding) };
    case 'key': {
      const { signer, claims } = await verify(KEY_PROOF_PURPOSE, credential.proof, keyProofSchema);
      if (claims.binding !== binding.toString('base64')) throw new AttestationError('BindingMismatch');
      return { kind: 'key', key: signer };
    }
  }
}
