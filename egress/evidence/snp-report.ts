import { verify, type KeyObject } from 'node:crypto';
import { AttestationError } from './attestation-error.ts';
import type { Claims } from './claims.ts';
import type { SnpGeneration, SnpLevels } from './tcb.ts';

export const SNP_REPORT_BYTES = 1184;
const OLDEST_VERSION = 2;
const NEWEST_VERSION = 5;

/** Offsets in ATTESTATION_REPORT, from AMD's SEV-SNP firmware ABI. Numbers are little-endian. */
export const layout = {
  version: 0x000,
  policy: 0x008,
  vmpl: 0x030,
  algorithm: 0x034,
  keyInfo: 0x048,
  reportData: 0x050,
  measurement: 0x090,
  hostData: 0x0c0,
  reportedTcb: 0x180,
  cpu: 0x188,
  chipId: 0x1a0,
  launchTcb: 0x1f0,
  r: 0x2a0,
  s: 0x2e8,
} as const;

export const SCALAR_BYTES = 48;
const ECDSA_P384_SHA384 = 1;
const MIGRATION_AGENT = 1 << 18;
const DEBUG = 1 << 19;

export interface SnpReport {
  bytes: Buffer;
  claims: Claims;
  version: number;
  debug: boolean;
  migrationAgent: boolean;
  vmpl: number;
  signer: 'VCEK' | 'VLEK';
  chipId: Buffer;
}

export function parseSnpReport(bytes: Buffer): SnpReport {
  if (bytes.length !== SNP_REPORT_BYTES) throw invalid(`has ${bytes.length} bytes, not ${SNP_REPORT_BYTES}`);
  const version = bytes.readUInt32LE(layout.version);
  if (version < OLDEST_VERSION || version > NEWEST_VERSION) {
    throw invalid(`has version ${version}; ${OLDEST_VERSION} to ${NEWEST_VERSION} are known`);
  }
  if (bytes.readUInt32LE(layout.algorithm) !== ECDSA_P384_SHA384) throw invalid('has an unknown signature algorithm');
  const signer = (['VCEK', 'VLEK'] as const)[(bytes.readUInt32LE(layout.keyInfo) >> 2) & 7];
  if (!signer) throw invalid('is signed by neither a VCEK nor a VLEK');
  // No signature covers the padding, so only one value is allowed.
  const padding = [bytes.subarray(layout.r + SCALAR_BYTES, layout.s), bytes.subarray(layout.s + SCALAR_BYTES)];
  if (padding.some((part) => part.some(Boolean))) throw invalid('has stray bytes in its signature');

  const hex = (offset: number, length: number) => bytes.toString('hex', offset, offset + length);
  const measurement = hex(layout.measurement, 48);
  const policy = bytes.readUInt32LE(layout.policy);
  return {
    bytes,
    version,
    signer,
    debug: (policy & DEBUG) !== 0,
    migrationAgent: (policy & MIGRATION_AGENT) !== 0,
    vmpl: bytes.readUInt32LE(layout.vmpl),
    chipId: bytes.subarray(layout.chipId, layout.chipId + 64),
    claims: {
      format: 'snp',
      measurement,
      reportData: hex(layout.reportData, 64),
      launchData: hex(layout.hostData, 32),
      guest: { snp: { measurement } },
    },
  };
}

export function isSignedBy({ bytes }: SnpReport, key: KeyObject): boolean {
  if (key.asymmetricKeyDetails?.namedCurve !== 'secp384r1') return false;
  const scalar = (offset: number) => bytes.subarray(offset, offset + SCALAR_BYTES).toReversed();
  const signature = Buffer.concat([scalar(layout.r), scalar(layout.s)]);
  return verify('sha384', bytes.subarray(0, layout.r), { key, dsaEncoding: 'ieee-p1363' }, signature);
}

export function levelsIn(
  { bytes }: SnpReport,
  field: 'reportedTcb' | 'launchTcb',
  generation: SnpGeneration,
): SnpLevels {
  const at = (index: number) => bytes.readUInt8(layout[field] + index);
  return generation === 'turin'
    ? { fmc: at(0), bootloader: at(1), tee: at(2), snp: at(3), microcode: at(7) }
    : { fmc: 0, bootloader: at(0), tee: at(1), snp: at(6), microcode: at(7) };
}

/** The generations that may have made this report. Version 2 does not name its CPU, and predates Turin. */
export function generationsOf({ bytes, version }: SnpReport): SnpGeneration[] {
  if (version < 3) return ['milan', 'genoa'];
  const family = bytes.readUInt8(layout.cpu);
  const model = bytes.readUInt8(layout.cpu + 1);
  if (family === 0x19) return [model < 0x10 ? 'milan' : 'genoa'];
  return family === 0x1a ? ['turin'] : [];
}

function invalid(fault: string): AttestationError {
  return new AttestationError('EvidenceInvalid', `The SNP report ${fault}.`);
}
