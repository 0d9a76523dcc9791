import { createPrivateKey, createPublicKey } from 'node:crypto';
import { ed25519 } from '@noble/curves/ed25519.js';
import { compactDecrypt } from 'jose/jwe/compact/decrypt';
import { CompactEncrypt } from 'jose/jwe/compact/encrypt';
import { publicKeyBytes, type SigningKey } from './signing-key.ts';

const HEADER = { alg: 'ECDH-ES', enc: 'A256GCM' };

/** A compact JWE that only the owner of `publicKey` can open. It does not say who made it. */
export function sealTo(publicKey: string, plaintext: Uint8Array): Promise<string> {
  const recipient = createPublicKey({ key: exchangeKeyOf(publicKey), format: 'jwk' });
  return new CompactEncrypt(plaintext).setProtectedHeader(HEADER).encrypt(recipient);
}

export async function openSealed(key: SigningKey, sealed: string): Promise<Buffer> {
  const seed = Buffer.from(key.privateKey.export({ format: 'jwk' }).d ?? '', 'base64url');
  const d = Buffer.from(ed25519.utils.toMontgomerySecret(seed)).toString('base64url');
  const recipient = createPrivateKey({ key: { ...exchangeKeyOf(key.publicKey), d }, format: 'jwk' });
  const { plaintext } = await compactDecrypt(sealed, recipient, {
    keyManagementAlgorithms: [HEADER.alg],
    contentEncryptionAlgorithms: [HEADER.enc],
  });
  return Buffer.from(plaintext);
}

function exchangeKeyOf(publicKey: string) {
  const x = Buffer.from(ed25519.utils.toMontgomery(publicKeyBytes(publicKey))).toString('base64url');
  return { kty: 'OKP', crv: 'X25519', x };
}
