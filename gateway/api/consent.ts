import { hash } from 'node:crypto';
import * as z from 'zod';
import { minTcbSchema } from '../../crds/harness.ts';
import { policySchema } from '../../crds/policy.ts';
import { checkPin } from '../../egress/identity/pin.ts';
import { sign, verify, type Signed } from '../../egress/keys/signed.ts';
import type { SigningKey } from '../../egress/keys/signing-key.ts';
import { countSchema, digestSchema, ledgerHeadSchema, publicKeySchema, timeSchema } from './ids.ts';

export const CONSENT_LIFETIME_MS = 90 * 24 * 60 * 60 * 1000;

export const consentSchema = z.strictObject({
  /** With the platform class, picks the folder key. */
  enrolment: z.string().regex(/^[\w-]{8,64}$/),
  /** The name that a publisher's signature over a runtime must carry. */
  harness: z.string().max(253),
  platformClass: z.enum(['hardware', 'simulated']),
  /** The identity that the holder saw, and any that they accept in advance. */
  identities: z.array(digestSchema).max(16),
  publishers: z.array(z.strictObject({ key: publicKeySchema, runtimes: z.boolean(), agents: z.boolean() })).max(16),
  minSerial: countSchema,
  minTcb: minTcbSchema.optional(),
  policy: policySchema.optional(),
  folderKeyDigest: digestSchema,
  /** A consent older than the last consent or revocation is refused. */
  issuedAt: timeSchema,
  expiresAt: timeSchema,
});
export type Consent = z.infer<typeof consentSchema>;

/** What opens a folder: it travels from the wallet, or between siblings, and is never written down. */
export const grantSchema = z.object({
  consent: z.string().max(2 ** 20),
  folderKey: z.base64url().length(43),
  /** The newest head that the sender has seen. A record behind it is `RolledBack`. */
  ledgerHead: ledgerHeadSchema.optional(),
});
export type Grant = z.infer<typeof grantSchema>;

export function folderKeyDigest(folderKey: Uint8Array): string {
  return hash('sha256', Buffer.concat([Buffer.from('holdfast folder key\0'), folderKey]));
}

export function signConsent(consent: Consent, key: SigningKey): Promise<string> {
  return sign('consent', consentSchema.parse(consent), key);
}

export function verifyConsent(token: string): Promise<Signed<Consent>> {
  return verify('consent', token, consentSchema);
}

/** Why this runtime may not hold the folder key. The wallet, the pod itself and its siblings all ask this. */
export function refusalOfRuntime(
  consent: Consent,
  runtime: Parameters<typeof checkPin>[0],
): ReturnType<typeof checkPin> {
  return checkPin(runtime, {
    role: 'runtime',
    name: consent.harness,
    platformClass: consent.platformClass,
    identities: consent.identities,
    publishers: consent.publishers.filter((publisher) => publisher.runtimes).map((publisher) => publisher.key),
    minSerial: consent.minSerial,
    minTcb: consent.minTcb,
  });
}
