import { hash, type X509Certificate } from 'node:crypto';
import { AttestationError } from './attestation-error.ts';
import type { SnpRoot, SnpRoots } from './snp-roots.ts';
import type { SnpLevels } from './tcb.ts';
import { x509 } from './x509.ts';

const AMD = '1.3.6.1.4.1.3704.1';
export const HARDWARE_ID_OID = `${AMD}.4`;
export const levelOids: Record<keyof SnpLevels, string> = {
  bootloader: `${AMD}.3.1`,
  tee: `${AMD}.3.2`,
  snp: `${AMD}.3.3`,
  microcode: `${AMD}.3.8`,
  fmc: `${AMD}.3.9`,
};

/** What a pinned root says about a signing key. It holds at any time within every one of `periods`. */
export interface Endorsement extends SnpRoot {
  subject: string;
  levels: SnpLevels;
  hardwareId?: Buffer;
  periods: { what: string; from: number; until: number }[];
}

/** Follows `leaf` through one intermediate to a pinned root, among certificates in any order. */
export async function endorsementOf(
  leaf: X509Certificate,
  { certificates, crl, roots }: { certificates: X509Certificate[]; crl?: Buffer; roots: SnpRoots },
): Promise<Endorsement> {
  const intermediate = issuerOf(leaf, certificates, 'the ASK (or the ASVK, for a VLEK)');
  const root = issuerOf(intermediate, certificates, "AMD's root certificate (the ARK)");
  const pinned = roots.get(hash('sha256', root.raw));
  if (!pinned) throw invalid("The certificates end in a root that is not one of AMD's.");

  const periods = Object.entries({ signing: leaf, intermediate, root }).map(([role, certificate]) => ({
    what: `The ${role} certificate`,
    from: certificate.validFromDate.getTime(),
    until: certificate.validToDate.getTime(),
  }));
  if (crl) periods.push(await requireUnrevoked(intermediate, root, crl));
  return { ...pinned, ...describeKey(leaf), periods };
}

function describeKey(leaf: X509Certificate): Pick<Endorsement, 'subject' | 'levels' | 'hardwareId'> {
  const certificate = new x509.X509Certificate(new Uint8Array(leaf.raw));
  const extension = (oid: string) => {
    const value = certificate.getExtension(oid)?.value;
    return value && Buffer.from(value);
  };
  // Each level is a DER integer below 256, so it is the last byte.
  const level = (component: keyof SnpLevels) => extension(levelOids[component])?.at(-1) ?? 0;
  return {
    subject: certificate.subjectName.getField('CN').join(),
    hardwareId: extension(HARDWARE_ID_OID),
    levels: {
      fmc: level('fmc'),
      bootloader: level('bootloader'),
      tee: level('tee'),
      snp: level('snp'),
      microcode: level('microcode'),
    },
  };
}

function issuerOf(certificate: X509Certificate, among: X509Certificate[], wanted: string): X509Certificate {
  const issuer = among.find(
    (other) => other.ca && other.subject === certificate.issuer && certificate.verify(other.publicKey),
  );
  if (!issuer) throw invalid(`The certificate chain is broken: ${wanted} is missing, or did not sign it.`);
  return issuer;
}

/** AMD's root lists revoked intermediates. A chip's key is never listed: a higher minimum TCB retires it. */
async function requireUnrevoked(intermediate: X509Certificate, root: X509Certificate, der: Buffer) {
  const crl = new x509.X509Crl(new Uint8Array(der));
  const { publicKey } = new x509.X509Certificate(new Uint8Array(root.raw));
  if (!(await crl.verify({ publicKey }))) throw invalid('The revocation list is not signed by the root.');
  const serial = BigInt(`0x${intermediate.serialNumber}`);
  if (crl.entries.some((entry) => BigInt(`0x${entry.serialNumber}`) === serial)) {
    throw invalid('The intermediate certificate is revoked.');
  }
  return { what: 'The revocation list', from: crl.thisUpdate.getTime(), until: crl.nextUpdate?.getTime() ?? 0 };
}

function invalid(message: string): AttestationError {
  return new AttestationError('EvidenceInvalid', message);
}
