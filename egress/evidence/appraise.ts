import { AttestationError } from './attestation-error.ts';
import type { Appraisal, Claims } from './claims.ts';
import type { Collateral, Report } from './collateral.ts';
import { parseSnpReport } from './snp-report.ts';
import type { SnpVerifier } from './snp.ts';
import { parseTdxQuote } from './tdx-quote.ts';
import type { TdxVerifier } from './tdx.ts';

// Each loads a large library, which a process that never meets that platform should not pay for.
const snp = lazy<SnpVerifier>(async () => new (await import('./snp.ts')).SnpVerifier());
const tdx = lazy<TdxVerifier>(async () => new (await import('./tdx.ts')).TdxVerifier());

export function claimsOf({ format, bytes }: Report): Claims {
  return format === 'snp' ? parseSnpReport(bytes).claims : parseTdxQuote(bytes);
}

/** Throws `AttestationError` unless the report is authentic at `at`, and from a guest that the host cannot read. */
export async function appraise({ format, bytes }: Report, collateral: Collateral, at: number): Promise<Appraisal> {
  if (format === 'tdx' && 'tdx' in collateral) return (await tdx()).verify(bytes, collateral.tdx, at);
  // The host carries the collateral, and must not escape a revocation by leaving the list out.
  if (format === 'snp' && 'snp' in collateral && collateral.snp.crl)
    return (await snp()).verify(bytes, collateral.snp, at);
  throw new AttestationError(
    'CollateralUnavailable',
    'The collateral is for another platform, or has no revocation list.',
  );
}

function lazy<Value>(load: () => Promise<Value>): () => Promise<Value> {
  let loading: Promise<Value> | undefined;
  return () => (loading ??= load());
}
