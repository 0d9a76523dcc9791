import * as z from 'zod';
import { attestationReasons, type AttestationReason } from '../evidence/attestation-error.ts';
import { collateralSchema } from '../evidence/collateral.ts';
import { MAX_INITDATA_BYTES } from '../identity/initdata.ts';

/*
 * After TLS 1.3, four frames pass before the first byte of HTTP:
 *
 *   client: hello        a random context
 *   server: evidence     bound to this connection
 *   client: credential   sent only once the server is accepted
 *   server: admission
 *
 * The server may send a refusal in place of either of its frames.
 */

export const VERSION = 1;
export const HANDSHAKE_TIMEOUT_MS = 15_000;
/** A connection takes no new request past this age, so attestation recurs. Streams in progress run on. */
export const MAX_CONNECTION_AGE_MS = 5 * 60_000;
export const MAX_HELLO_BYTES = 1024;
export const MAX_FRAME_BYTES = 1024 * 1024;

export const helloSchema = z.object({ version: z.literal(VERSION), context: z.base64().length(44) });

const evidenceSchema = z.strictObject({
  format: z.enum(['snp', 'tdx']),
  report: z.base64().max(64 * 1024),
  collateral: collateralSchema.optional(),
  initdata: z.string().max(MAX_INITDATA_BYTES),
  signature: z.string().max(4096).optional(),
});

export const credentialSchema = z.discriminatedUnion('kind', [
  z.strictObject({ kind: z.literal('anonymous') }),
  z.strictObject({ kind: z.literal('key'), proof: z.string().max(4096) }),
  z.strictObject({ kind: z.literal('attested'), evidence: evidenceSchema }),
]);

export const KEY_PROOF_PURPOSE = 'connection';
export const keyProofSchema = z.strictObject({ binding: z.string() });

const refusalSchema = z.strictObject({
  refused: z.enum(Object.keys(attestationReasons) as AttestationReason[]),
});

export const evidenceReplySchema = z.union([z.strictObject({ evidence: evidenceSchema }), refusalSchema]);
export const admissionSchema = z.union([z.strictObject({ admitted: z.literal(true) }), refusalSchema]);

export type Evidence = z.infer<typeof evidenceSchema>;
export type CredentialMessage = z.infer<typeof credentialSchema>;
