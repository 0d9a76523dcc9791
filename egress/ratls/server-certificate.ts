import { KeyObject, webcrypto } from 'node:crypto';
import { x509 } from '../evidence/x509.ts';

export interface ServerCertificate {
  key: string;
  cert: string;
  /** SubjectPublicKeyInfo, in DER. */
  publicKey: Buffer;
}

/** Self-signed, for a key that lives and dies with this process. Its name and dates mean nothing to a client. */
export async function createServerCertificate(): Promise<ServerCertificate> {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'CN=holdfast',
    keys: keys as CryptoKeyPair,
    signingAlgorithm: algorithm,
  });
  return {
    key: KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
    cert: certificate.toString('pem'),
    publicKey: Buffer.from(certificate.publicKey.rawData),
  };
}
