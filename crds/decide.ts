import * as z from 'zod';
import { cronSlots, nextCronSlot } from './cron-slots.ts';
import { DAY, MINUTE } from './duration.ts';
import { checkTimeZone } from './time-zone.ts';
import { parseCron } from './cron.ts';
import { passes } from './fields.ts';

/** A steady stream of changes still gets a run, this many debounce lengths after its first. */
const MAX_DEBOUNCES = 5;
/** Two machines' clocks differ a little. A record further ahead than this is reported, not waited for in silence. */
const SKEW_TOLERANCE = MINUTE;

const instant = z.number().min(0).max(Date.UTC(2300, 0));
const count = z.int().min(0);

export const triggerSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('manual') }),
  z.object({ kind: z.literal('every'), ms: z.int().min(1) }),
  z.object({
    kind: z.literal('at'),
    cron: z.string().superRefine(passes(parseCron)),
    timeZone: z.string().max(64).superRefine(passes(checkTimeZone)),
  }),
  z.object({ kind: z.literal('feed'), source: z.string().max(128) }),
]);
export type Trigger = z.infer<typeof triggerSchema>;

export const scheduleSchema = z.object({
  trigger: triggerSchema,
  /** When this trigger was accepted: the anchor of `every`. No slot lies before it. */
  since: instant,
  debounceMs: count,
  minIntervalMs: count,
  /** The lowest cap of all tiers. */
  runsPerDay: count,
});
export type Schedule = z.infer<typeof scheduleSchema>;

export const runRecordSchema = z.object({
  paused: z.boolean(),
  active: z.boolean(),
  /** The newest timer slot that was run or skipped. */
  lastDue: instant.optional(),
  lastStartedAt: instant.optional(),
  /** The UTC day that `runsToday` and `tokensSpent` describe. */
  day: count,
  runsToday: count,
  tokensSpent: z.boolean(),
  changes: z.object({ seq: count, firstAt: instant, lastAt: instant }).optional(),
  request: z.object({ seq: count }).optional(),
});
export type RunRecord = z.infer<typeof runRecordSchema>;

export const slotSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('timer'), due: instant }),
  z.object({ kind: z.literal('feed'), seq: count }),
  z.object({ kind: z.literal('request'), seq: count }),
]);
export type Slot = z.infer<typeof slotSchema>;

export type BlockedReason =
  'Paused' | 'Running' | 'RunCapReached' | 'TokenCapReached' | 'ClockSkew' | 'Manual' | 'WaitingForChanges';

export type Decision =
  | { kind: 'run'; slot: Slot; skipped: number }
  | { kind: 'wait'; until: number }
  | { kind: 'blocked'; reason: BlockedReason; until?: number };

export function utcDay(ms: number): number {
  return Math.floor(ms / DAY);
}

/**
 * Run this slot, wait until, or blocked because. Times are epoch milliseconds, and `until` is always after `now`.
 * It may be months away: sleep in bounded steps.
 */
export function decide(schedule: Schedule, record: RunRecord, now: number): Decision {
  if (record.paused) return { kind: 'blocked', reason: 'Paused' };
  if (record.active) return { kind: 'blocked', reason: 'Running' };

  // Nothing starts before a time already recorded, so turning the clock back repeats no slot and reopens no cap.
  const recorded = Math.max(schedule.since, record.lastDue ?? 0, record.lastStartedAt ?? 0, record.day * DAY);
  if (recorded > now + SKEW_TOLERANCE) return { kind: 'blocked', reason: 'ClockSkew', until: recorded };
  if (recorded > now) return { kind: 'wait', until: recorded };

  const today = record.day === utcDay(now);
  const tomorrow = (utcDay(now) + 1) * DAY;
  if ((today ? record.runsToday : 0) >= schedule.runsPerDay) {
    return { kind: 'blocked', reason: 'RunCapReached', until: tomorrow };
  }
  if (today && record.tokensSpent) return { kind: 'blocked', reason: 'TokenCapReached', until: tomorrow };

  if (record.request) return { kind: 'run', slot: { kind: 'request', seq: record.request.seq }, skipped: 0 };

  const rested = record.lastStartedAt === undefined ? 0 : record.lastStartedAt + schedule.minIntervalMs;
  switch (schedule.trigger.kind) {
    case 'manual':
      return { kind: 'blocked', reason: 'Manual' };
    case 'feed': {
      if (!record.changes) return { kind: 'blocked', reason: 'WaitingForChanges' };
      const { seq, firstAt, lastAt } = record.changes;
      if (firstAt > now + SKEW_TOLERANCE) return { kind: 'blocked', reason: 'ClockSkew', until: firstAt };
      // The clock may have stepped back between the first change and the last.
      const quiet = Math.max(firstAt, lastAt) + schedule.debounceMs;
      const settled = Math.min(quiet, firstAt + MAX_DEBOUNCES * schedule.debounceMs);
      const until = Math.max(settled, rested);
      return until > now ? { kind: 'wait', until } : { kind: 'run', slot: { kind: 'feed', seq }, skipped: 0 };
    }
    case 'every':
    case 'at': {
      const until = Math.max(nextSlot(schedule, record.lastDue), rested);
      if (until > now) return { kind: 'wait', until };
      const { count, last } = dueSlots(schedule, record.lastDue, now);
      return { kind: 'run', slot: { kind: 'timer', due: last }, skipped: count - 1 };
    }
  }
}

/** The first timer slot after `after`, or the schedule's first. Infinity when the trigger is no timer. */
export function nextSlot({ trigger, since }: Pick<Schedule, 'trigger' | 'since'>, after = -Infinity): number {
  if (trigger.kind === 'at') return nextCronSlot(trigger.cron, trigger.timeZone, Math.max(after, since));
  if (trigger.kind !== 'every') return Infinity;
  return after < since ? since : since + (Math.floor((after - since) / trigger.ms) + 1) * trigger.ms;
}

/** How many timer slots lie after `after` and up to `now`, and the newest of them if there are any. */
export function dueSlots(
  schedule: Pick<Schedule, 'trigger' | 'since'>,
  after: number | undefined,
  now: number,
): { count: number; last: number } {
  const { trigger, since } = schedule;
  if (trigger.kind === 'at') return cronSlots(trigger.cron, trigger.timeZone, Math.max(after ?? since, since), now);
  const first = nextSlot(schedule, after);
  if (trigger.kind !== 'every' || first > now) return { count: 0, last: -Infinity };
  const later = Math.floor((now - first) / trigger.ms);
  return { count: later + 1, last: first + later * trigger.ms };
}

/** When the next run starts if nothing else happens. Undefined when that depends on a person, a change or a run. */
export function nextRunTime(schedule: Schedule, record: RunRecord, now: number): number | undefined {
  const idle = { ...record, active: false };
  let time = now;
  while (schedule.runsPerDay > 0) {
    const decision = decide(schedule, idle, time);
    if (decision.kind === 'run') return time;
    if (decision.until === undefined) break;
    time = decision.until;
  }
  return undefined;
}
