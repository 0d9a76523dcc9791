import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { AttestationError } from './attestation-error.ts';
import type { Report } from './collateral.ts';
import type { Quoter } from './quoter.ts';

const CONFIGFS = '/sys/kernel/config';
const providers = { snp: 'sev_guest', tdx: 'tdx_guest' };
/** SNP firmware serves all of a node's guests one at a time, and a TDX quote takes a trip to the host. */
const QUOTES_PER_SECOND = 20;

/**
 * Evidence from the guest kernel. Its files belong to root, and the mount exists only in this
 * container, so neither a worker nor an upstream server can have a report made over data of its choice.
 */
export async function openTsm(format: Report['format']): Promise<Quoter> {
  const entry = join(CONFIGFS, 'tsm/report/holdfast');
  try {
    if (!existsSync(join(CONFIGFS, 'tsm'))) {
      await promisify(execFile)('mount', ['-t', 'configfs', '-o', 'nosuid,nodev,noexec', 'configfs', CONFIGFS]);
    }
    await mkdir(entry, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw unavailable(cause);
  }
  return tsmQuoter(format, entry);
}

/** `entry` is a directory under `tsm/report`, which the kernel has filled with its attributes. */
export async function tsmQuoter(format: Report['format'], entry: string): Promise<Quoter> {
  const read = (attribute: string) => readFile(join(entry, attribute));
  const generation = async () => Number((await read('generation')).toString());
  const provider = await read('provider').catch((cause: unknown) => Promise.reject(unavailable(cause)));
  if (provider.toString().trim() !== providers[format]) throw new AttestationError('PlatformMismatch');

  async function quote(reportData: Buffer): Promise<Buffer> {
    try {
      const before = await generation();
      await writeFile(join(entry, 'inblob'), reportData);
      const report = await read('outblob');
      // The kernel counts writes, so any other step means that the report may be over someone else's data.
      if ((await generation()) !== before + 1) throw new Error('Another process wrote to the report entry.');
      if (report.length === 0) throw new Error('The host returned an empty report.');
      return report;
    } catch (cause) {
      throw unavailable(cause);
    }
  }

  const inTurn = pLimit(1);
  return {
    format,
    perSecond: QUOTES_PER_SECOND,
    quote: (reportData) =>
      inTurn.pendingCount < 5 * QUOTES_PER_SECOND
        ? inTurn(quote, reportData)
        : Promise.reject(new AttestationError('AttestationBusy')),
  };
}

function unavailable(cause: unknown): AttestationError {
  return new AttestationError('EvidenceUnavailable', undefined, { cause });
}
