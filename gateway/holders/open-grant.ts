import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { Candidate } from '../../egress/identity/attested.ts';
import {
  CONSENT_LIFETIME_MS,
  folderKeyDigest,
  refusalOfRuntime,
  verifyConsent,
  type Consent,
  type Grant,
} from '../api/consent.ts';
import { GatewayRefusal } from '../api/rpc.ts';

/** A grant whose signature holds, and whose key is the one that the consent names. */
export interface OpenGrant {
  holder: string;
  consent: Consent;
  grant: Grant;
}

/** `runtimes` are those that hold the key or are about to. The consent must allow each. */
export async function openGrant(
  { consent: token, folderKey, ledgerHead }: Grant,
  ...runtimes: Candidate[]
): Promise<OpenGrant> {
  const { signer: holder, claims: consent } = await verifyConsent(token);
  if (folderKeyDigest(Buffer.from(folderKey, 'base64url')) !== consent.folderKeyDigest) {
    throw new GatewayRefusal('WrongFolderKey', 'The folder key is not the one that the consent names.');
  }
  if (consent.expiresAt <= Date.now() || consent.expiresAt - consent.issuedAt > CONSENT_LIFETIME_MS) {
    throw new GatewayRefusal(
      'ConsentExpired',
      "The consent has run out by the pod's clock, or is for more than 90 days. Check both clocks.",
    );
  }
  for (const runtime of runtimes) {
    const reason = refusalOfRuntime(consent, runtime);
    if (reason) throw new AttestationError(reason);
  }
  return { holder, consent, grant: { consent: token, folderKey, ledgerHead } };
}
