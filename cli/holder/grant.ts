import { CONSENT_LIFETIME_MS, folderKeyDigest, signConsent, type Consent } from '../../gateway/api/consent.ts';
import { endorseLedger } from '../../gateway/api/ledger-key.ts';
import type { HolderState } from '../../gateway/api/state.ts';
import type { Enrolment } from '../wallet/enrolment.ts';
import type { Wallet } from '../wallet/wallet.ts';
import type { PodConnection } from './connection.ts';

/** What a holder decides. The rest of a consent follows from the wallet and the clock. */
export type Terms = Omit<Consent, 'folderKeyDigest' | 'issuedAt' | 'expiresAt'>;

/** Dated after everything that this wallet signed before, even if its clock has stepped back. */
export function timeAfter(earlier: Enrolment | undefined): number {
  return Math.max(Date.now(), (earlier?.consent.issuedAt ?? 0) + 1, (earlier?.revokedAt ?? 0) + 1);
}

export function issueConsent(wallet: Wallet, terms: Terms, earlier: Enrolment | undefined): Consent {
  const issuedAt = timeAfter(earlier);
  const digest = folderKeyDigest(wallet.folderKey(terms));
  return { ...terms, folderKeyDigest: digest, issuedAt, expiresAt: issuedAt + CONSENT_LIFETIME_MS };
}

/** The one place where a folder key leaves the wallet. */
export async function sendGrant(
  wallet: Wallet,
  { client }: PodConnection,
  consent: Consent,
  request: Pick<Enrolment, 'ledgerHead'> & { create?: boolean; acceptRestore?: boolean },
): Promise<HolderState> {
  const folderKey = wallet.folderKey(consent);
  return client.call('consent', {
    ...request,
    consent: await signConsent(consent, wallet.key),
    folderKey: folderKey.toString('base64url'),
    ledgerEndorsement: await endorseLedger(folderKey, wallet.key),
  });
}
