import { AttestationError } from './attestation-error.ts';
import type { Claims } from './claims.ts';

export const MAX_QUOTE_BYTES = 32 * 1024;
const HEADER_BYTES = 48;
const BODY_BYTES = 584;
const TEE_TDX = 0x81;

/** Reads the fields of a version 4 or 5 quote that name the guest. It verifies nothing. */
export function parseTdxQuote(bytes: Buffer): Claims {
  if (bytes.length > MAX_QUOTE_BYTES) throw invalid(`is larger than ${MAX_QUOTE_BYTES} bytes`);
  if (bytes.length < HEADER_BYTES + 6 + BODY_BYTES) throw invalid('is cut off');
  const version = bytes.readUInt16LE(0);
  if (version !== 4 && version !== 5) throw invalid(`has version ${version}; 4 and 5 are known`);
  // Version 5 puts the body's type and size before it. Type 1 is an SGX enclave's.
  const isEnclave = version === 5 && bytes.readUInt16LE(HEADER_BYTES) === 1;
  if (bytes.readUInt32LE(4) !== TEE_TDX || isEnclave) throw invalid('is not from a trust domain');

  const body = bytes.subarray(version === 5 ? HEADER_BYTES + 6 : HEADER_BYTES);
  const hex = (offset: number, length = 48) => body.toString('hex', offset, offset + length);
  return {
    format: 'tdx',
    measurement: hex(136),
    reportData: hex(520, 64),
    launchData: hex(184),
    guest: { tdx: { mrtd: hex(136), rtmr0: hex(328), rtmr1: hex(376), rtmr2: hex(424), xfam: hex(128, 8) } },
  };
}

function invalid(fault: string): AttestationError {
  return new AttestationError('EvidenceInvalid', `The TDX quote ${fault}.`);
}
