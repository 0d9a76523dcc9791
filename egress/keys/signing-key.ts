import { createPrivateKey, createPublicKey, randomBytes, type KeyObject } from 'node:crypto';

export interface SigningKey {
  /** `ed25519:` and 43 base64url characters. */
  readonly publicKey: string;
  readonly privateKey: KeyObject;
}

const PREFIX = 'ed25519:';
const SEED_BYTES = 32;
const PKCS8_HEADER = Buffer.from('302e020100300506032b657004220420', 'hex');

export function signingKeyFromSeed(seed: Uint8Array): SigningKey {
  if (seed.length !== SEED_BYTES) throw new RangeError(`A seed has ${SEED_BYTES} bytes, not ${seed.length}.`);
  const privateKey = createPrivateKey({ key: Buffer.concat([PKCS8_HEADER, seed]), format: 'der', type: 'pkcs8' });
  return { publicKey: `${PREFIX}${createPublicKey(privateKey).export({ format: 'jwk' }).x}`, privateKey };
}

export function generateSigningKey(): SigningKey {
  return signingKeyFromSeed(randomBytes(SEED_BYTES));
}

export function publicKeyBytes(publicKey: string): Buffer {
  const bytes = Buffer.from(publicKey.slice(PREFIX.length), 'base64url');
  // Holders are known by this text, so one key must have one spelling.
  if (bytes.length !== 32 || PREFIX + bytes.toString('base64url') !== publicKey) {
    throw new RangeError('A public key is "ed25519:" followed by 43 base64url characters.');
  }
  return bytes;
}

export function publicKeyObject(publicKey: string): KeyObject {
  const x = publicKeyBytes(publicKey).toString('base64url');
  return createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x }, format: 'jwk' });
}
