import * as z from 'zod';
import { sign, SignatureError, verify } from '../keys/signed.ts';
import type { SigningKey } from '../keys/signing-key.ts';
import { workloadOf, type Configuration, type Role } from './configuration.ts';

const claimsSchema = z.strictObject({
  role: z.enum(['runtime', 'model', 'tool']),
  /** A front's own name, or the Harness's. */
  name: z.string().min(1).max(253),
  platform: z.enum(['snp', 'tdx', 'simulated']),
  identity: z.hash('sha256'),
  serial: z.int().nonnegative(),
});

export type IdentityClaims = z.infer<typeof claimsSchema>;

export interface IdentitySignature {
  publisher: string;
  role: Role;
  name: string;
  serial: number;
}

export function signIdentity(claims: IdentityClaims, key: SigningKey): Promise<string> {
  return sign('identity', claimsSchema.parse(claims), key);
}

/** Throws `SignatureError` unless the token was made for exactly this identity. */
export async function verifyIdentitySignature(
  token: string,
  { identity, configuration }: { identity: string; configuration: Configuration },
): Promise<IdentitySignature> {
  const { signer, claims } = await verify('identity', token, claimsSchema);
  const fits =
    claims.identity === identity &&
    claims.role === configuration.role &&
    claims.platform === workloadOf(configuration).platform &&
    (configuration.role === 'runtime' || claims.name === configuration.front.name);
  if (!fits) throw new SignatureError(`The signature is not for this ${configuration.role} as it is now. Sign again.`);
  return { publisher: signer, role: claims.role, name: claims.name, serial: claims.serial };
}
