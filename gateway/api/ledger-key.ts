import * as z from 'zod';
import { sign, verify } from '../../egress/keys/signed.ts';
import { signingKeyFromSeed, type SigningKey } from '../../egress/keys/signing-key.ts';
import { deriveFromFolderKey } from './folder-key.ts';
import { publicKeySchema } from './ids.ts';

const PURPOSE = 'ledger-key';

/** Derived, so that it survives restarts and moves, and the wallet can name it before any pod has it. */
export function ledgerSigningKey(folderKey: Uint8Array): SigningKey {
  return signingKeyFromSeed(deriveFromFolderKey(folderKey, 'ledger signing key'));
}

/** The holder's word that this folder's ledger is theirs. It travels in the ledger, for verifiers. */
export function endorseLedger(folderKey: Uint8Array, holder: SigningKey): Promise<string> {
  return sign(PURPOSE, { key: ledgerSigningKey(folderKey).publicKey }, holder);
}

export async function verifyEndorsement(endorsement: string): Promise<{ holder: string; signer: string }> {
  const { signer, claims } = await verify(PURPOSE, endorsement, z.object({ key: publicKeySchema }));
  return { holder: signer, signer: claims.key };
}
