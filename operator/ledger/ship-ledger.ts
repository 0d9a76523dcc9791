import { standingOf } from '../holder/standing.ts';
import type { Outcome } from '../kit/work-queue.ts';
import type { World } from '../world.ts';
import type { LedgerSink } from './sinks.ts';

const PAGE = 500;

/** At least once: the pod learns that a page is shipped only after every sink has it. */
export async function shipLedger(key: string, sinks: LedgerSink[], world: World): Promise<Outcome> {
  const holder = world.caches.holders.get(key);
  if (!holder) return;
  const { link, state } = standingOf(holder, world);
  if (!state) return 'retry';
  if (!state.ledger || state.ledger.shipped >= state.ledger.head.seq) return;

  const { lines, last } = await link.call('ledger', {
    holder: holder.publicKey,
    after: state.ledger.shipped,
    limit: PAGE,
  });
  if (lines.length === 0) return 'retry';
  await Promise.all(sinks.map((ship) => ship({ namespace: holder.namespace, holder: holder.name, lines })));
  await link.order({ type: 'markShipped', holder: holder.publicKey, seq: last });
  world.metrics.shipped.inc(lines.length);
  // To the back of the queue, so that one long backlog does not hold up other holders.
  return last < state.ledger.head.seq ? { at: Date.now() } : undefined;
}
