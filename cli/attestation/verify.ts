import { InputError } from '../../crds/input-error.ts';
import { claimsOf } from '../../egress/evidence/appraise.ts';
import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { Appraisal, Claims } from '../../egress/evidence/claims.ts';
import { snpCollateralSchema, tdxCollateralSchema } from '../../egress/evidence/collateral.ts';
import { certificateIn, derObjectsIn } from '../../egress/evidence/vendor-files.ts';
import { explainFileError, readBytes } from '../author/text-file.ts';
import { UsageError } from '../failure.ts';
import { emit, table, type OutputOptions } from '../output.ts';

export interface VerifyOptions extends OutputOptions {
  platform: 'snp' | 'tdx';
  report: string;
  cert?: string[];
  crl?: string;
  collateral?: string;
  at?: number;
}

const MAX_FILE_BYTES = 1024 * 1024;

/** A reject is an answer, not a failure: it is printed in the same shape as an accept, and exits 1. */
export async function verifyEvidenceFiles(options: VerifyOptions): Promise<void> {
  const verify = verifierFor(options, options.at ?? Date.now());
  const reasons: string[] = [];
  let claims: Claims | undefined;
  try {
    const bytes = await readEvidence(options.report);
    claims = claimsOf({ format: options.platform, bytes });
    const { platform } = await verify(bytes);
    if (platform === 'simulated') reasons.push("The report is signed under the public test root, not under AMD's.");
  } catch (error) {
    if (!(error instanceof AttestationError)) throw error;
    reasons.push(error.message);
  }

  const verdict = reasons.length === 0 ? 'accept' : 'reject';
  const result = { verdict, reasons, measurement: claims?.measurement ?? null, reportData: claims?.reportData ?? null };
  emit(options, result, () =>
    table([
      ['Verdict', verdict],
      ...reasons.map((reason) => ['Reason', reason]),
      ['Measurement', claims?.measurement],
      ['Report data', claims?.reportData],
      [options.platform === 'snp' ? 'Host data' : 'MRCONFIGID', claims?.launchData],
      ...(options.platform === 'snp' && !options.crl ? [['Revocation', 'not checked: give --crl']] : []),
    ]),
  );
  if (verdict === 'reject') process.exitCode = 1;
}

function verifierFor(
  { platform, cert, crl, collateral }: VerifyOptions,
  at: number,
): (report: Buffer) => Promise<Appraisal> {
  if (platform === 'tdx') {
    if (!collateral || cert || crl)
      throw new UsageError('--platform tdx needs --collateral, and takes no --cert or --crl.');
    return async (quote) => {
      const { TdxVerifier } = await import('../../egress/evidence/tdx.ts');
      return new TdxVerifier().verify(quote, await readTdxCollateral(collateral), at);
    };
  }
  if (!cert || collateral) throw new UsageError('--platform snp needs --cert, and takes no --collateral.');
  return async (report) => {
    const { SnpVerifier } = await import('../../egress/evidence/snp.ts');
    return new SnpVerifier().verify(report, await readSnpCollateral(cert, crl), at);
  };
}

async function readSnpCollateral(certificateFiles: string[], crlFile: string | undefined) {
  const certificates = new Set<string>();
  for (const file of certificateFiles) {
    for (const der of derObjectsIn(await readEvidence(file))) {
      if (!certificateIn(der)) throw unusable(`${file} is not a certificate, or a bundle of them, in PEM or DER.`);
      certificates.add(der.toString('base64'));
    }
  }
  const crl = crlFile && derObjectsIn(await readEvidence(crlFile))[0]?.toString('base64');
  const { data } = snpCollateralSchema.safeParse({ certificates: [...certificates], crl });
  if (!data) throw unusable('Give at most 16 certificates and one revocation list, of up to 48 KiB each.');
  return data;
}

async function readTdxCollateral(file: string) {
  const text = new TextDecoder().decode(await readEvidence(file));
  try {
    return tdxCollateralSchema.parse(JSON.parse(text));
  } catch {
    throw unusable(`${file} is not TDX collateral in dcap-qvl's JSON form.`);
  }
}

/** Oversized evidence is a verdict, and a file that cannot be read is a wrong call. */
function readEvidence(file: string): Promise<Buffer> {
  return readBytes(file, MAX_FILE_BYTES).catch((error: unknown) => {
    throw error instanceof InputError ? unusable(error.message) : explainFileError(error, file);
  });
}

function unusable(message: string): AttestationError {
  return new AttestationError('EvidenceInvalid', message);
}
