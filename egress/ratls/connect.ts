import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls, type TLSSocket } from 'node:tls';
import { AttestationError, attestationReasons, type AttestationReason } from '../evidence/attestation-error.ts';
import type { Collateral, Report } from '../evidence/collateral.ts';
import type { Attested } from '../identity/attested.ts';
import { sign } from '../keys/signed.ts';
import type { SigningKey } from '../keys/signing-key.ts';
import type { Attester } from './attester.ts';
import { bindingsOf, CONTEXT_BYTES } from './binding.ts';
import { readFrame, writeFrame } from './frames.ts';
import {
  admissionSchema,
  evidenceReplySchema,
  HANDSHAKE_TIMEOUT_MS,
  KEY_PROOF_PURPOSE,
  MAX_FRAME_BYTES,
  VERSION,
  type CredentialMessage,
} from './messages.ts';
import { verifyEvidence } from './verify-evidence.ts';

export type Credential = { key: SigningKey } | { attester: Attester };

export interface ConnectOptions {
  open: (() => Promise<Duplex>) | { host: string; port: number };
  /** For a relay to route on. It proves nothing. */
  servername?: string;
  credential?: Credential;
  /** Throws to refuse the peer, which then learns nothing of the caller. What it throws is passed on. */
  accept: (peer: Attested) => void | Promise<void>;
  /** Asked in place of using the peer's own collateral, which a new pod lacks. Simulated peers never cause a call. */
  collateralFor?: (report: Report) => Promise<Collateral>;
  /** For the whole handshake, `accept` included. */
  timeoutMs?: number;
}

export interface AttestedConnection {
  socket: TLSSocket;
  peer: Attested;
}

/** Resolves only once the peer has proved an accepted identity on this very connection, and has admitted us. */
export async function connectAttested(options: ConnectOptions): Promise<AttestedConnection> {
  const abandoned = new AbortController();
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(
    () => late.reject(new AttestationError('Unreachable', 'The peer did not finish attestation in time.')),
    options.timeoutMs ?? HANDSHAKE_TIMEOUT_MS,
  );
  try {
    const handshake = secure(options, abandoned.signal).then((socket) => exchange(socket, options));
    return await Promise.race([handshake, late.promise]);
  } catch (error) {
    abandoned.abort();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function secure({ open, servername }: ConnectOptions, abandoned: AbortSignal): Promise<TLSSocket> {
  const transport =
    typeof open === 'function'
      ? await open()
      : connectTcp({ ...open, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 });
  // The certificate is self-signed and short-lived. Trust comes from the evidence that is bound to it.
  const socket = connectTls({ socket: transport, servername, minVersion: 'TLSv1.3', rejectUnauthorized: false });
  // Until HTTP takes the socket over, a failure shows as a close.
  socket.on('error', () => socket.destroy());
  socket.once('close', () => transport.destroy());
  if (abandoned.aborted) socket.destroy();
  abandoned.addEventListener('abort', () => socket.destroy());
  try {
    await once(socket, 'secureConnect', { signal: abandoned });
    return socket;
  } catch (cause) {
    const { code = 'no answer' } = cause as NodeJS.ErrnoException;
    const reason = code.startsWith('ERR_SSL') ? 'HandshakeFailed' : 'Unreachable';
    throw new AttestationError(reason, `No TLS 1.3 connection to the peer (${code}).`, { cause });
  }
}

async function exchange(socket: TLSSocket, options: ConnectOptions): Promise<AttestedConnection> {
  const serverKey = socket.getPeerX509Certificate()?.publicKey.export({ type: 'spki', format: 'der' });
  if (!serverKey) throw new AttestationError('HandshakeFailed');
  const context = randomBytes(CONTEXT_BYTES);
  const bindings = bindingsOf(socket, serverKey, context);

  writeFrame(socket, { version: VERSION, context: context.toString('base64') });
  const reply = await readFrame(socket, evidenceReplySchema, MAX_FRAME_BYTES);
  if ('refused' in reply) throw new AttestationError(reply.refused);
  const peer = await verifyEvidence(reply.evidence, bindings.server, options.collateralFor);
  await options.accept(peer);

  writeFrame(socket, await present(options.credential, bindings.client));
  const admission = await readFrame(socket, admissionSchema, MAX_FRAME_BYTES);
  if ('refused' in admission) throw callerRefused(admission.refused);
  return { socket, peer };
}

async function present(credential: Credential | undefined, binding: Buffer): Promise<CredentialMessage> {
  if (!credential) return { kind: 'anonymous' };
  if ('attester' in credential)
    return { kind: 'attested', evidence: await credential.attester.prove(binding, 'client') };
  return { kind: 'key', proof: await sign(KEY_PROOF_PURPOSE, { binding: binding.toString('base64') }, credential.key) };
}

/** One code whatever the peer's grounds, so that its verdict on us is never taken for ours on it. */
function callerRefused(grounds: AttestationReason): AttestationError {
  const detail = grounds === 'CallerRefused' ? '' : ` Its verdict on us: ${attestationReasons[grounds]}`;
  return new AttestationError('CallerRefused', attestationReasons.CallerRefused + detail);
}
