import { cel, passes, patterned } from './fields.ts';
import { InputError, quoted } from './input-error.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };
const TERM = `([0-9]+[.][0-9]*|[.]?[0-9]+)(${Object.keys(UNITS).join('|')})`;
const TERMS = new RegExp(TERM, 'g');
const DURATION = new RegExp(`^[+]?(0|(${TERM})+)$`);
const MAX_LENGTH = 32;
const FIX = 'Write a number and a unit (s, m, h, d or w), such as 30m, 2h or 1h30m.';

/** Go's durations plus `d` and `w`, in whole milliseconds. */
export function parseDuration(text: string): number {
  if (text.length > MAX_LENGTH || !DURATION.test(text)) {
    throw new InputError(`${quoted(text)} is not a duration`, { fix: FIX });
  }
  let total = 0;
  for (const [, amount, unit] of text.matchAll(TERMS)) total += Number(amount) * UNITS[unit as keyof typeof UNITS];
  return Math.round(total);
}

/** Turns a duration as people type it (`2H`, `1h 30m`) into the one spelling that resources take. */
export function tidyDuration(typed: string): string {
  const bare = typed.trim();
  if (/^[1-9][0-9]{0,8}$/.test(bare)) {
    throw new InputError(`${bare} has no unit`, { fix: `Write ${bare}s, ${bare}m or ${bare}h.` });
  }
  // Space between two digits stays, so that "1 30m" is refused and not read as 130m.
  return bare.toLowerCase().replace(/(?<=[a-zµμ])\s+|(?<=[0-9])\s+(?=[a-zµμ])/g, '');
}

export function durationSchema(least: string, most: string) {
  const [min, max] = [parseDuration(least), parseDuration(most)];
  const range = `must be between ${least} and ${most}.`;
  return patterned(DURATION, MAX_LENGTH, `is not a duration. ${FIX}`)
    .superRefine(
      passes((text) => {
        const ms = parseDuration(text);
        if (ms < min || ms > max) throw new InputError(range);
      }),
    )
    .meta({ $comment: `${least} to ${most}` })
    .meta(
      // CEL has no days or weeks; the operator checks the range of those.
      cel({
        rule: `!self.matches('^([0-9]{1,6}[hms])+$') || (duration(self) >= duration('${min}ms') && duration(self) <= duration('${max}ms'))`,
        message: range,
      }),
    );
}
