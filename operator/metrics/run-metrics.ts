import { Counter, Histogram, type Registry } from 'prom-client';
import type { Slot } from '../../crds/decide.ts';
import { commandRefusals, type CommandRefusal } from '../../gateway/api/control.ts';

/** Ten steps to a decade below a second, where a healthy fleet's lateness lies. */
const LATENESS_SECONDS = [
  ...[10, 12, 16, 20, 25, 32, 40, 50, 63, 80, 100, 125, 160, 200, 250, 320, 400, 500, 630, 800].map((ms) => ms / 1000),
  ...[1, 2, 5, 30, 300],
];

/** What the operator counts itself. Pods count the rest. */
export function runMetrics(registry: Registry) {
  const registers = [registry];
  const lateness = new Histogram({
    name: 'holdfast_trigger_lateness_seconds',
    help: "From a timer slot's due time until its pod had durably admitted the run.",
    buckets: LATENESS_SECONDS,
    registers,
  });
  const dispatches = new Counter({
    name: 'holdfast_dispatches_total',
    help: 'Runs that the operator asked for, by the answer of the pod.',
    labelNames: ['result'],
    registers,
  });
  for (const result of ['Admitted', ...commandRefusals]) dispatches.inc({ result }, 0);

  return {
    shipped: new Counter({
      name: 'holdfast_ledger_shipped_entries_total',
      help: 'Ledger entries that every sink took.',
      registers,
    }),
    dispatched(slot: Slot, refusal: CommandRefusal | undefined, at: number): void {
      dispatches.inc({ result: refusal ?? 'Admitted' });
      if (slot.kind === 'timer' && !refusal) lateness.observe(Math.max(at - slot.due, 0) / 1000);
    },
  };
}

export type RunMetrics = ReturnType<typeof runMetrics>;
