import * as z from 'zod';
import { CRON_FIX, CRON_SHAPE, MAX_CRON_LENGTH, parseCron, tidyCron } from './cron.ts';
import type { Schedule, Trigger } from './decide.ts';
import { MINUTE, durationSchema, parseDuration } from './duration.ts';
import { cel, passes, patterned } from './fields.ts';
import { parseInput } from './parse-input.ts';
import { TIME_ZONE_FIX, checkTimeZone } from './time-zone.ts';

export const DEFAULT_RUNS_PER_DAY = 144;
const FEED_MIN_INTERVAL = 10 * MINUTE;

const ONE_TRIGGER = 'needs exactly one of every, at and feed. For an agent that runs on request only, leave it out.';
const ZONE_NEEDS_AT = 'applies only to an "at" trigger. Remove it.';

export const triggerFields = {
  every: durationSchema('1s', '366d')
    .optional()
    .describe('A fixed interval from 1s to 366d. The first run is at once.'),
  at: patterned(CRON_SHAPE, MAX_CRON_LENGTH, `is not a five-field cron schedule. ${CRON_FIX}`)
    .overwrite(tidyCron)
    .superRefine(passes(parseCron))
    .optional()
    .describe('Five-field cron, or `@daily` and its kin.'),
  timeZone: patterned(/^[A-Za-z][A-Za-z0-9_+/-]*$/, 64, `is not a time zone. ${TIME_ZONE_FIX}`)
    .superRefine(passes(checkTimeZone))
    .meta(cel({ rule: "timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0", message: TIME_ZONE_FIX }))
    .optional()
    .describe('The IANA time zone of `at`. Absent means UTC.'),
  feed: patterned(
    /^[a-z][a-z0-9_-]*\.[A-Za-z0-9_.-]+$/,
    128,
    'must name a change feed as <server>.<call>, such as mail.changes.',
  )
    .optional()
    .describe('A change feed, as `<server>.<call>`.'),
};

export const timingFields = {
  trigger: z
    .strictObject(triggerFields)
    .refine(({ every, at, feed }) => [every, at, feed].filter(Boolean).length === 1, ONE_TRIGGER)
    .refine(({ at, timeZone }) => at ?? !timeZone, { error: ZONE_NEEDS_AT, path: ['timeZone'] })
    .meta(
      cel(
        { rule: '[has(self.every), has(self.at), has(self.feed)].exists_one(x, x)', message: ONE_TRIGGER },
        { rule: 'has(self.at) || !has(self.timeZone)', message: ZONE_NEEDS_AT, fieldPath: '.timeZone' },
      ),
    )
    .optional()
    .describe('What starts a run. Absent means on request only.'),
  debounce: durationSchema('0s', '366d')
    .default('2m')
    .describe('How long a feed must be quiet before a run. A steady stream waits five times this at most.'),
  minInterval: durationSchema('0s', '366d')
    .optional()
    .describe('The least time from one start to the next. Absent means 10m for a feed, and none for a timer.'),
};

const timingSchema = z.object(timingFields);
export type Timing = z.input<typeof timingSchema>;

function triggerOf({ every, at, timeZone = 'UTC', feed }: Timing['trigger'] = {}): Trigger {
  if (every) return { kind: 'every', ms: parseDuration(every) };
  if (at) return { kind: 'at', cron: at, timeZone };
  return feed ? { kind: 'feed', source: feed } : { kind: 'manual' };
}

/** Takes a definition or an Agent's spec. Throws an `InputError` that names the field and the fix. */
export function scheduleOf(timing: Timing, since: number, runsPerDay: number): Schedule {
  const { trigger, debounce, minInterval } = parseInput(timingSchema, timing);
  const defaultInterval = trigger?.feed ? FEED_MIN_INTERVAL : 0;
  return {
    trigger: triggerOf(trigger),
    since,
    debounceMs: parseDuration(debounce),
    minIntervalMs: minInterval === undefined ? defaultInterval : parseDuration(minInterval),
    runsPerDay,
  };
}
