import * as z from 'zod';
import { sign, verify, type Signed } from './signed.ts';
import type { SigningKey } from './signing-key.ts';

const claimsSchema = z.strictObject({
  digest: z.hash('sha256'),
  /** The one holder who may run it, or null for any holder who trusts the signer. */
  holder: z.string().max(64).nullable(),
  signedAt: z.int().nonnegative(),
});

export type DefinitionClaims = z.infer<typeof claimsSchema>;

export function signDefinition(claims: DefinitionClaims, key: SigningKey): Promise<string> {
  return sign('definition', claimsSchema.parse(claims), key);
}

export function verifyDefinition(token: string): Promise<Signed<DefinitionClaims>> {
  return verify('definition', token, claimsSchema);
}
