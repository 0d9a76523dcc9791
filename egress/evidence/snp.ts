import { hash, X509Certificate } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { AttestationError } from './attestation-error.ts';
import type { Appraisal } from './claims.ts';
import type { SnpCollateral } from './collateral.ts';
import { endorsementOf, type Endorsement } from './snp-chain.ts';
import { isSignedBy, levelsIn, parseSnpReport, type SnpReport } from './snp-report.ts';
import { snpRoots, type SnpRoots } from './snp-roots.ts';
import { snpComponents } from './tcb.ts';

/** Checks SNP reports against a set of pinned roots. */
export class SnpVerifier {
  readonly #roots: SnpRoots;
  /** Only what depends on neither the report nor the clock. */
  readonly #endorsements = new LRUCache<string, Endorsement>({ max: 256 });

  constructor(roots: SnpRoots = snpRoots) {
    this.#roots = roots;
  }

  /** Revocation is checked if the collateral has a list. */
  async verify(bytes: Buffer, collateral: SnpCollateral, at: number): Promise<Appraisal> {
    const report = parseSnpReport(bytes);
    const endorsement = await this.#endorse(report, collateral);
    const { platform, generation, periods } = endorsement;
    for (const { what, from, until } of periods) {
      if (at >= from && at <= until) continue;
      const fault = at < from ? `is not valid before ${timeOf(from)}` : `expired at ${timeOf(until)}`;
      throw new AttestationError('CollateralExpired', `${what} ${fault}.`);
    }
    const faults = faultsOf(report, endorsement);
    if (faults.length > 0) throw new AttestationError('EvidenceInvalid', faults.join(' '));

    // Firmware updated under a running guest does not undo what older firmware may have let in.
    const levels = levelsIn(report, 'launchTcb', generation);
    for (const component of snpComponents)
      levels[component] = Math.min(levels[component], endorsement.levels[component]);
    return {
      claims: report.claims,
      platform,
      tcb: { kind: 'snp', generation, levels },
      expiresAt: Math.min(...periods.map(({ until }) => until)),
    };
  }

  async #endorse(report: SnpReport, collateral: SnpCollateral): Promise<Endorsement> {
    try {
      const certificates = collateral.certificates.map((der) => new X509Certificate(Buffer.from(der, 'base64')));
      const leaf = certificates.find((certificate) => isSignedBy(report, certificate.publicKey));
      if (!leaf) {
        const message = `The report's signature matches no certificate: it was altered, or its ${report.signer} is missing.`;
        throw new AttestationError('EvidenceInvalid', message);
      }
      const key = hash('sha256', JSON.stringify([leaf.fingerprint256, collateral]));
      const crl = collateral.crl === undefined ? undefined : Buffer.from(collateral.crl, 'base64');
      const endorsement =
        this.#endorsements.get(key) ?? (await endorsementOf(leaf, { certificates, crl, roots: this.#roots }));
      this.#endorsements.set(key, endorsement);
      return endorsement;
    } catch (cause) {
      if (cause instanceof AttestationError) throw cause;
      throw new AttestationError('EvidenceInvalid', 'A certificate or the revocation list cannot be read.', { cause });
    }
  }
}

function faultsOf(report: SnpReport, { subject, generation, levels, hardwareId }: Endorsement): string[] {
  const reported = levelsIn(report, 'reportedTcb', generation);
  // A host may have the firmware leave the chip's id out. The signature still ties the report to that chip.
  const namesChip = report.signer === 'VCEK' && report.chipId.some(Boolean);
  const sameChip = hardwareId?.length && hardwareId.equals(report.chipId.subarray(0, hardwareId.length));
  return [
    subject !== `SEV-${report.signer}` && `The signing certificate is not a ${report.signer}.`,
    snpComponents.some((component) => reported[component] !== levels[component]) &&
      "The report's TCB differs from its certificate's.",
    namesChip && !sameChip && 'The certificate is for another chip.',
    report.debug && 'The guest allows debug access, so the host can read its memory.',
    report.migrationAgent && 'The guest allows a migration agent, which can copy its memory.',
    report.vmpl !== 0 && `The report was made at VMPL ${report.vmpl}, not 0.`,
  ].filter((fault) => fault !== false);
}

function timeOf(ms: number): string {
  return new Date(ms).toISOString();
}
