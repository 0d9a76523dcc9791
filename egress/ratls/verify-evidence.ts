import { LRUCache } from 'lru-cache';
import type { Guest } from '../../crds/harness.ts';
import { appraise } from '../evidence/appraise.ts';
import { AttestationError } from '../evidence/attestation-error.ts';
import type { Claims } from '../evidence/claims.ts';
import type { Collateral, Report } from '../evidence/collateral.ts';
import { describeCandidate, type Attested, type Candidate } from '../identity/attested.ts';
import { workloadOf } from '../identity/configuration.ts';
import { launchDataOf } from '../identity/initdata.ts';
import type { Evidence } from './messages.ts';

export class GuestNotAllowed extends AttestationError {
  /** The `guests` entry that would admit it. */
  readonly guest: Guest;

  constructor(guest: Guest) {
    super('GuestNotAllowed');
    this.guest = guest;
  }
}

/** A pure function of its key, so it is safe to remember. Reports never are: each is for one connection. */
const candidates = new LRUCache<string, Candidate>({ max: 32 });

/** Proves that the other end of one connection is a pod with the initdata that it shows. */
export async function verifyEvidence(
  evidence: Evidence,
  binding: Buffer,
  collateralFor?: (report: Report) => Promise<Collateral>,
): Promise<Attested> {
  const key = JSON.stringify([evidence.signature, evidence.initdata]);
  const candidate = candidates.get(key) ?? (await describeCandidate(evidence.initdata, evidence.signature));
  candidates.set(key, candidate);

  const report = { format: evidence.format, bytes: Buffer.from(evidence.report, 'base64') };
  const collateral =
    collateralFor && candidate.platform !== 'simulated' ? await collateralFor(report) : evidence.collateral;
  if (!collateral) throw new AttestationError('CollateralUnavailable');
  const { claims, tcb, platform } = await appraise(report, collateral, Date.now());
  if (claims.reportData !== binding.toString('hex')) throw new AttestationError('BindingMismatch');
  // The root that signed decides the platform, so the public test root can never vouch for a hardware identity.
  if (platform !== candidate.platform) throw new AttestationError('PlatformMismatch');
  requireLaunchedAs(candidate, claims);
  return { ...candidate, tcb };
}

/** Both halves of an identity: the initdata that the guest was started with, and a guest that enforces it. */
export function requireLaunchedAs(candidate: Candidate, claims: Claims): void {
  if (claims.launchData !== launchDataOf(candidate.identity, claims.format)) {
    throw new AttestationError('ConfigurationMismatch');
  }
  if (candidate.platform === 'simulated') return;
  if (!workloadOf(candidate.configuration).guests.some((allowed) => admits(allowed, claims.guest))) {
    throw new GuestNotAllowed(claims.guest);
  }
}

function admits(allowed: Guest, observed: Guest): boolean {
  const pinned = Object.entries(allowed.snp ?? allowed.tdx ?? {});
  const seen: Record<string, string | undefined> = (allowed.snp ? observed.snp : observed.tdx) ?? {};
  return pinned.length > 0 && pinned.every(([register, value]) => seen[register] === value);
}
