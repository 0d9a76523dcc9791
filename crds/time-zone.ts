import { LRUCache } from 'lru-cache';
import { DAY, SECOND } from './duration.ts';
import { InputError, quoted } from './input-error.ts';

export const TIME_ZONE_FIX = 'Use an IANA name, such as Europe/Berlin, America/New_York or UTC.';

/** A zone's offset from UTC, in milliseconds, before and from the instant `at`. They are equal on most days. */
export interface ClockChange {
  at: number;
  before: number;
  after: number;
}

const UTC: ClockChange = { at: 0, before: 0, after: 0 };

const formats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 600,
  memoMethod: (timeZone) => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }),
});

const changes = new LRUCache<string, ClockChange, { zone: string; day: number }>({
  max: 8192,
  memoMethod: (_key, _stale, { context }) => findChange(context.zone, context.day),
});

export function checkTimeZone(zone: string): void {
  // Intl also takes EST and IST, which mean different things to different people, and never summer time.
  if (zone === 'UTC' || zone === 'GMT') return;
  if (/^[A-Z]{3,4}$/i.test(zone)) throw new InputError(`${quoted(zone)} is ambiguous`, { fix: TIME_ZONE_FIX });
  try {
    formats.memo(zone);
  } catch {
    throw new InputError(`${quoted(zone)} is not a time zone`, { fix: TIME_ZONE_FIX });
  }
}

/** Gives a zone the capitals that the API server insists on. Intl would also swap a name for an older one. */
export function tidyTimeZone(typed: string): string {
  if (/^(utc|gmt)$/i.test(typed)) return typed.toUpperCase();
  checkTimeZone(typed);
  const { timeZone } = formats.memo(typed).resolvedOptions();
  if (timeZone.toLowerCase() === typed.toLowerCase()) return timeZone;
  return typed.replace(/(?<=^|[/_])[a-z]/g, (letter) => letter.toUpperCase());
}

function offsetAt(zone: string, instant: number): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(formats.memo(zone).format(instant)) ?? [];
  return (sign === '-' ? -SECOND : SECOND) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

function findChange(zone: string, day: number): ClockChange {
  let [early, late] = [(day - 1) * DAY, (day + 2) * DAY];
  const [before, after] = [offsetAt(zone, early), offsetAt(zone, late)];
  while (before !== after && late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (offsetAt(zone, middle) === before) early = middle;
    else late = middle;
  }
  return { at: late, before, after };
}

/** The change, if any, that could touch a local calendar day (counted from 1970). No zone has two within three days. */
export function clockChangeNear(zone: string, day: number): ClockChange {
  return zone === 'UTC' ? UTC : changes.memo(`${day} ${zone}`, { context: { zone, day } });
}
