import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { AttestationError } from './attestation-error.ts';
import { tdxCollateralSchema, type Collateral, type Report } from './collateral.ts';
import { isSignedBy, parseSnpReport } from './snp-report.ts';
import { certificateIn, derObjectsIn } from './vendor-files.ts';

/** All that a ConfigMap can hold. */
const MAX_FILE_BYTES = 1024 * 1024;

/** The files of a directory, such as a mounted ConfigMap. */
export async function filesIn(directory: string): Promise<Buffer[]> {
  const files: Buffer[] = [];
  for (const name of await readdir(directory)) {
    const path = join(directory, name);
    const entry = await stat(path);
    if (!entry.isFile()) continue;
    if (entry.size > MAX_FILE_BYTES) {
      throw new AttestationError('CollateralUnavailable', `${path} is larger than ${MAX_FILE_BYTES} bytes.`);
    }
    files.push(await readFile(path));
  }
  return files;
}

/** Each way in which files for many machines might make up the collateral of one. Only verifying can tell. */
export function suppliedCollateral(report: Report, files: Buffer[]): Collateral[] {
  const isJson = (file: Buffer) => file.toString().trimStart().startsWith('{');
  if (report.format === 'tdx') {
    return files.filter(isJson).map((file) => ({ tdx: tdxCollateralSchema.parse(JSON.parse(file.toString().trim())) }));
  }

  const objects = files.filter((file) => !isJson(file)).flatMap(derObjectsIn);
  const parsed = objects.map(certificateIn);
  const certificates = parsed.filter((certificate) => certificate !== undefined);
  const lists = objects.filter((_object, index) => !parsed[index]);
  const snpReport = parseSnpReport(report.bytes);
  return certificates
    .filter((leaf) => isSignedBy(snpReport, leaf.publicKey))
    .flatMap((leaf) => {
      const intermediate = certificates.find(({ subject }) => subject === leaf.issuer);
      const root = certificates.find(({ subject }) => subject === intermediate?.issuer);
      const chain = [leaf, intermediate, root].flatMap((certificate) => certificate?.raw.toString('base64') ?? []);
      return lists.map((crl) => ({ snp: { certificates: chain, crl: crl.toString('base64') } }));
    });
}
