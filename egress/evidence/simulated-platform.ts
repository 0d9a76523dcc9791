import { hash, sign, type KeyObject } from 'node:crypto';
import type { Quoter } from './quoter.ts';
import { mintChain } from './simulated-chain.ts';
import { layout, SCALAR_BYTES, SNP_REPORT_BYTES } from './snp-report.ts';

/** The public test root follows from this name, so anyone can sign under it. It protects nothing. */
export const SIMULATED_ROOT_NAME = 'Holdfast-Simulated';
const KATA_GUEST_POLICY = 0x30000;

export async function simulatedQuoter(identity: string): Promise<Quoter> {
  const { key, collateral } = await mintChain(SIMULATED_ROOT_NAME);
  return {
    format: 'snp',
    perSecond: 400,
    collateral: { snp: collateral },
    quote: (reportData) => Promise.resolve(signReport(unsignedReport(identity, reportData), key)),
  };
}

/** What SNP firmware would report for a guest started with this initdata digest. */
export function unsignedReport(identity: string, reportData: Buffer): Buffer {
  const report = Buffer.alloc(SNP_REPORT_BYTES);
  report.writeUInt32LE(3, layout.version);
  report.writeUInt32LE(KATA_GUEST_POLICY, layout.policy);
  report.writeUInt32LE(1, layout.algorithm);
  report.set(reportData, layout.reportData);
  report.write(hash('sha384', SIMULATED_ROOT_NAME), layout.measurement, 'hex');
  report.write(identity, layout.hostData, 'hex');
  return report;
}

export function signReport(report: Buffer, key: KeyObject): Buffer {
  const signature = sign('sha384', report.subarray(0, layout.r), { key, dsaEncoding: 'ieee-p1363' });
  report.set(signature.subarray(0, SCALAR_BYTES).reverse(), layout.r);
  report.set(signature.subarray(SCALAR_BYTES).reverse(), layout.s);
  return report;
}
