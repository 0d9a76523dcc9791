import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from '@jest/globals';
import { derObjectsIn } from './vendor-files.ts';

/** Reports and requests captured from real machines. They are other projects' files, so they live beside the checkout. */
export const capturedDir = process.env.HOLDFAST_EVIDENCE || join(import.meta.dirname, '../../../shared/evidence');
const present = existsSync(capturedDir);

export function describeCaptured(title: string, body: () => void): void {
  if (present) describe(title, body);
  else test.skip(`${title} (set HOLDFAST_EVIDENCE to a folder of captured evidence)`, body);
}

export const capturedFile = (...path: string[]) => readFileSync(join(capturedDir, ...path));
export const capturedJson = (...path: string[]) => JSON.parse(capturedFile(...path).toString());
export const capturedNames = (prefix: string) => readdirSync(capturedDir).filter((name) => name.startsWith(prefix));

export function snpCase(name: string) {
  const expected = capturedJson(name, 'expected.json');
  const certificateFiles = readdirSync(join(capturedDir, name)).filter((file) => /\.(pem|der)$/.test(file));
  const certificates = certificateFiles.flatMap((file) => derObjectsIn(capturedFile(name, file)));
  return {
    expected,
    at: Date.parse(expected.validAt),
    report: capturedFile(name, 'report.bin'),
    certificateFiles,
    collateral: { certificates: certificates.map((der) => der.toString('base64')) },
  };
}

export function tdxCase(name: string) {
  const expected = capturedJson(name, 'expected.json');
  const collateral = capturedJson(name, 'collateral.json');
  return { expected, at: Date.parse(expected.validAt), quote: capturedFile(name, 'quote.bin'), collateral };
}

export function withBitFlipped(bytes: Buffer, offset: number, bit = offset % 8): Buffer {
  const changed = Buffer.from(bytes);
  changed[offset] ^= 1 << bit;
  return changed;
}
