import { describe, expect, test } from '@jest/globals';
import * as z from 'zod';
import { signDefinition, verifyDefinition } from './definition-signature.ts';
import { openSealed, sealTo } from './sealed-to.ts';
import { MAX_TOKEN_LENGTH, sign, SignatureError, verify } from './signed.ts';
import { generateSigningKey, publicKeyBytes, signingKeyFromSeed } from './signing-key.ts';

// The first key of RFC 8032, section 7.1.
const key = signingKeyFromSeed(Buffer.from('9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60', 'hex'));
const encoded = (value: unknown) => Buffer.from(JSON.stringify(value)).toString('base64url');

test('a seed gives the Ed25519 key that the standard says', () => {
  expect(publicKeyBytes(key.publicKey).toString('hex')).toBe(
    'd75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a',
  );
});

test('a public key has one spelling', () => {
  const sameBytes = key.publicKey.replace(/o$/, 'p');
  expect(sameBytes).not.toBe(key.publicKey);
  for (const text of [sameBytes, `${key.publicKey}=`, key.publicKey.replace('ed', 'ED'), '']) {
    expect(() => publicKeyBytes(text)).toThrow('43 base64url characters');
  }
});

describe('a signature', () => {
  test('proves its signer and claims', async () => {
    const token = await sign('note', { text: 'é' }, key);
    expect(await verify('note', token, z.unknown())).toEqual({ signer: key.publicKey, claims: { text: 'é' } });
  });

  test('is refused when forged, altered, malformed or made for something else', async () => {
    const token = await sign('note', 1, key);
    const [header, payload, signature] = token.split('.');
    const withHeader = (changes: object) =>
      `${encoded({ ...JSON.parse(Buffer.from(header, 'base64url').toString()), ...changes })}.${payload}.${signature}`;
    const bad = [
      await sign('other', 1, key),
      await sign('note', 'not a number', key),
      `${header}.${encoded(2)}.${signature}`,
      withHeader({ kid: generateSigningKey().publicKey }),
      withHeader({ kid: 7 }),
      withHeader({ alg: 'none' }),
      '',
      'x'.repeat(MAX_TOKEN_LENGTH + 1),
    ];
    for (const each of bad) await expect(verify('note', each, z.number())).rejects.toThrow(SignatureError);
    await expect(verify('note', withHeader({ v: 2 }), z.number())).rejects.toThrow('Upgrade Holdfast');
  });

  test("under the neutral point, which anyone can make, is nobody's", async () => {
    const neutral = Buffer.concat([Buffer.of(1), Buffer.alloc(31)]);
    const header = encoded({
      alg: 'Ed25519',
      typ: 'holdfast-note',
      kid: `ed25519:${neutral.toString('base64url')}`,
      v: 1,
    });
    const token = `${header}.${encoded(1)}.${Buffer.concat([neutral, Buffer.alloc(32)]).toString('base64url')}`;
    await expect(verify('note', token, z.number())).rejects.toThrow(SignatureError);
  });

  test('of version 1 stays readable', async () => {
    const claims = { digest: 'a'.repeat(64), holder: null, signedAt: 1_800_000_000_000 };
    const kept =
      'eyJhbGciOiJFZDI1NTE5IiwidHlwIjoiaG9sZGZhc3QtZGVmaW5pdGlvbiIsImtpZCI6ImVkMjU1MTk6MTFxWUFZS3hDcmZWU183VHlXUUhPZzdoY3ZQYXBpTWxyd0lhYVBjSFVSbyIsInYiOjF9.eyJkaWdlc3QiOiJhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhIiwiaG9sZGVyIjpudWxsLCJzaWduZWRBdCI6MTgwMDAwMDAwMDAwMH0.t1dBZ4LEFErzG3QYQp1KPTXiGttgqr-c9RBMBpxUFZCKNbUhS1Uy8q3JrW36bBHZs4ZQRuy2HBPF2_UvpdazBw';
    expect(await verifyDefinition(kept)).toEqual({ signer: key.publicKey, claims });
    expect(await signDefinition(claims, key)).toBe(kept);
  });
});

test('what is sealed to a key opens with that key alone', async () => {
  const sealed = await sealTo(key.publicKey, Buffer.from('secret'));
  expect((await openSealed(key, sealed)).toString()).toBe('secret');
  await expect(openSealed(generateSigningKey(), sealed)).rejects.toThrow();
});
