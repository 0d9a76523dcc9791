import { createECDH, createPrivateKey, createPublicKey, hash, webcrypto, type KeyObject } from 'node:crypto';
import type { Extension } from '@peculiar/x509';
import { signingKeyFromSeed } from '../keys/signing-key.ts';
import type { SnpCollateral } from './collateral.ts';
import { HARDWARE_ID_OID, levelOids } from './snp-chain.ts';
import { x509 } from './x509.ts';

export interface SimulatedChain {
  /** Signs reports. */
  key: KeyObject;
  collateral: SnpCollateral;
}

interface ChainOptions {
  chipId?: Buffer;
  revoked?: boolean;
  nextUpdate?: Date;
}

const ED25519 = { name: 'Ed25519' };
const notBefore = new Date('2020-01-01T00:00:00Z');
const notAfter = new Date('2120-01-01T00:00:00Z');

/**
 * A chain shaped like AMD's, whose every key follows from `name`. The authorities sign with Ed25519,
 * which is deterministic, so one name always gives the same root, and that root can be pinned.
 */
export async function mintChain(name: string, options: ChainOptions = {}): Promise<SimulatedChain> {
  const [root, intermediate] = await Promise.all([authority(`ARK-${name}`), authority(`SEV-${name}`)]);
  const key = reportKey(name);
  const ca = [new x509.BasicConstraintsExtension(true, undefined, true)];
  const levels = Object.values(levelOids).map((oid) => new x509.Extension(oid, false, Uint8Array.of(2, 1, 0)));
  const chip = options.chipId ? [new x509.Extension(HARDWARE_ID_OID, false, new Uint8Array(options.chipId))] : [];

  const issue = (serialNumber: string, subject: Party, issuer: Authority, extensions: Extension[]) =>
    x509.X509CertificateGenerator.create({
      serialNumber,
      subject: subject.name,
      issuer: issuer.name,
      publicKey: new Uint8Array(createPublicKey(subject.key).export({ type: 'spki', format: 'der' })),
      signingKey: issuer.signingKey,
      signingAlgorithm: ED25519,
      notBefore,
      notAfter,
      extensions,
    });
  const certificates = await Promise.all([
    issue('01', root, root, ca),
    issue('02', intermediate, root, ca),
    issue('03', { name: 'CN=SEV-VCEK', key }, intermediate, [...levels, ...chip]),
  ]);
  const list = await x509.X509CrlGenerator.create({
    issuer: root.name,
    signingKey: root.signingKey,
    signingAlgorithm: ED25519,
    thisUpdate: notBefore,
    nextUpdate: options.nextUpdate ?? notAfter,
    entries: options.revoked ? [{ serialNumber: '02', revocationDate: notBefore }] : [],
  });
  return {
    key,
    collateral: { certificates: certificates.map((each) => each.toString('base64')), crl: list.toString('base64') },
  };
}

interface Party {
  name: string;
  key: KeyObject;
}

interface Authority extends Party {
  signingKey: CryptoKey;
}

async function authority(name: string): Promise<Authority> {
  const { privateKey: key } = signingKeyFromSeed(hash('sha256', name, 'buffer'));
  const signingKey = await webcrypto.subtle.importKey('jwk', key.export({ format: 'jwk' }), ED25519, false, ['sign']);
  return { name: `CN=${name}`, key, signingKey: signingKey as CryptoKey };
}

function reportKey(name: string): KeyObject {
  const d = hash('sha384', name, 'buffer');
  const curve = createECDH('secp384r1');
  curve.setPrivateKey(d);
  const point = curve.getPublicKey();
  const [x, y] = [point.toString('base64url', 1, 49), point.toString('base64url', 49)];
  return createPrivateKey({ key: { kty: 'EC', crv: 'P-384', x, y, d: d.toString('base64url') }, format: 'jwk' });
}
