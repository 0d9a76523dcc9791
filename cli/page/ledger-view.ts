import type { Session } from '../holder/session.ts';
import { describeEntry, describeProblem } from '../ledger/describe.ts';
import { openLines } from '../ledger/pod-ledger.ts';
import type { LedgerView } from './page-state.ts';

const SHOWN_ENTRIES = 500;
/** Enough to reach back to the line that carries the key of the oldest entry shown. */
const READ_LINES = 2000;

export async function recentLedger({ client, wallet }: Session, head: number): Promise<LedgerView> {
  const { lines } = await client.call('ledger', { after: Math.max(0, head - READ_LINES), limit: READ_LINES });
  const { entries, problems } = await openLines(lines, wallet.key);
  return {
    problems: problems.map(describeProblem),
    entries: entries
      .slice(-SHOWN_ENTRIES)
      .reverse()
      .map((entry) => ({
        seq: entry.seq,
        at: entry.at,
        kind: entry.kind,
        text: describeEntry(entry),
        refused: entry.kind === 'decision' && !entry.allowed,
        detail: JSON.stringify(entry, undefined, 2),
      })),
  };
}
