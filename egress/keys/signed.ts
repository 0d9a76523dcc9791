import { decodeProtectedHeader } from 'jose/decode/protected_header';
import { CompactSign } from 'jose/jws/compact/sign';
import { compactVerify } from 'jose/jws/compact/verify';
import type { ZodType } from 'zod';
import { publicKeyObject, type SigningKey } from './signing-key.ts';

const VERSION = 1;
const ALGORITHM = 'Ed25519';
export const MAX_TOKEN_LENGTH = 1024 * 1024;

export class SignatureError extends Error {
  override readonly name = 'SignatureError';
}

export interface Signed<Claims> {
  signer: string;
  claims: Claims;
}

/** A compact JWS that names its signer and its purpose, so that it is good for nothing else. */
export function sign(purpose: string, claims: unknown, key: SigningKey): Promise<string> {
  return new CompactSign(Buffer.from(JSON.stringify(claims)))
    .setProtectedHeader({ alg: ALGORITHM, typ: `holdfast-${purpose}`, kid: key.publicKey, v: VERSION })
    .sign(key.privateKey);
}

/** Proves who signed. Whether that signer is trusted is for the caller to decide. */
export async function verify<Claims>(purpose: string, token: string, schema: ZodType<Claims>): Promise<Signed<Claims>> {
  if (token.length > MAX_TOKEN_LENGTH) {
    throw new SignatureError(`The ${purpose} signature is longer than ${MAX_TOKEN_LENGTH} characters.`);
  }
  try {
    const { kid: signer = '', typ, v } = decodeProtectedHeader(token);
    if (v !== VERSION) throw new SignatureError(`The ${purpose} signature has an unknown version. Upgrade Holdfast.`);
    if (typ !== `holdfast-${purpose}`)
      throw new SignatureError(`The ${purpose} signature was made for something else.`);
    const { payload } = await compactVerify(token, publicKeyObject(signer), { algorithms: [ALGORITHM] });
    return { signer, claims: schema.parse(JSON.parse(Buffer.from(payload).toString())) };
  } catch (cause) {
    if (cause instanceof SignatureError) throw cause;
    throw new SignatureError(`The ${purpose} signature is damaged or forged. Sign again.`, { cause });
  }
}
