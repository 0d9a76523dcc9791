import type { SigningKey } from '../../egress/keys/signing-key.ts';
import type { HolderClient } from '../../gateway/api/holder-client.ts';
import { LedgerReader, type LedgerReport } from '../../gateway/api/ledger-reader.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';

const SOURCE = 'the pod';
const PAGE_LINES = 5000;

export type EntrySink = (entries: LedgerEntry[]) => void | Promise<void>;

/** A pod drops old entries once they are shipped, and skips those that a restore lost, so gaps are no fault there. */
function withoutGaps(report: LedgerReport): LedgerReport {
  return { ...report, problems: report.problems.filter(({ kind }) => kind !== 'missing') };
}

/** An entry can be decrypted only along with the first line of its epoch, which is at most about 1,000 before it. */
export async function openLines(lines: string[], key: SigningKey): Promise<{ entries: LedgerEntry[] } & LedgerReport> {
  const reader = new LedgerReader({ key, holder: key.publicKey });
  const entries = await reader.read(lines, SOURCE);
  return { entries, ...withoutGaps(reader.finish()) };
}

/** All that the pod has, up to the head at the time of asking. */
export async function readPodLedger(
  client: Pick<HolderClient, 'call'>,
  key: SigningKey,
  sink: EntrySink,
): Promise<LedgerReport> {
  const reader = new LedgerReader({ key, holder: key.publicKey });
  let page = await client.call('ledger', { after: 0, limit: PAGE_LINES });
  const { head } = page;
  for (;;) {
    await sink(await reader.read(page.lines, SOURCE));
    if (page.lines.length === 0 || page.last >= head.seq) return withoutGaps(reader.finish({ heads: [head] }));
    page = await client.call('ledger', { after: page.last, limit: PAGE_LINES });
  }
}
