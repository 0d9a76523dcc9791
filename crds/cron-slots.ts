/**
 * The instants at which a cron schedule fires in a time zone.
 *
 * cron-parser's own stepping depends, near a clock change, on where it starts, and can count slots only by visiting
 * each. Here a day's slots are a function of the day alone, and are counted by arithmetic.
 *
 * A "wall" time is a local date and time, written as if it were UTC.
 */
import { type Cron, parseCron } from './cron.ts';
import { DAY, MINUTE } from './duration.ts';
import { clockChangeNear } from './time-zone.ts';

/** The matching wall times in [from, to) fire at `wall - offset`. No two stretches share a slot. */
interface Stretch {
  from: number;
  to: number;
  offset: number;
}

function matchesDate(cron: Cron, date: Date): boolean {
  const inMonth = cron.daysOfMonth.includes(date.getUTCDate());
  const inWeek = cron.daysOfWeek.includes(date.getUTCDay());
  return cron.months.includes(date.getUTCMonth() + 1) && (cron.eitherDay ? inMonth || inWeek : inMonth && inWeek);
}

function matchesWall(cron: Cron, wall: number): boolean {
  const date = new Date(wall);
  return (
    cron.minutes.includes(date.getUTCMinutes()) && cron.hours.includes(date.getUTCHours()) && matchesDate(cron, date)
  );
}

/** The first matching calendar day from `day` on. It exists, since `parseCron` refuses a schedule that never fires. */
function matchingDayFrom(cron: Cron, day: number): number {
  const date = new Date(day * DAY);
  while (!matchesDate(cron, date)) {
    if (cron.months.includes(date.getUTCMonth() + 1)) date.setTime(date.getTime() + DAY);
    else date.setUTCMonth(date.getUTCMonth() + 1, 1);
  }
  return date.getTime() / DAY;
}

function stretchesOf(cron: Cron, zone: string, day: number): Stretch[] {
  const { at, before, after } = clockChangeNear(zone, day);
  if (before === after) return [{ from: -Infinity, to: Infinity, offset: before }];

  const fixedHours = cron.hours.length < 24;
  const stretches = [
    { from: -Infinity, to: at + before, offset: before },
    // A fixed time in a repeated hour has had its turn.
    { from: at + (fixedHours ? Math.max(before, after) : after), to: Infinity, offset: after },
  ];
  // A fixed time in a skipped hour keeps the old offset, which moves it later by the gap, unless a slot is there already.
  for (let wall = at + before; fixedHours && wall < at + after; wall += MINUTE) {
    if (matchesWall(cron, wall) && !matchesWall(cron, wall + after - before)) {
      stretches.push({ from: wall, to: wall + MINUTE, offset: before });
    }
  }
  return stretches;
}

function countBelow(sorted: number[], limit: number): number {
  const index = sorted.findIndex((value) => value >= limit);
  return index < 0 ? sorted.length : index;
}

/** How many of a day's times lie before `sinceMidnight`, which may fall outside the day. */
function rankOf({ hours, minutes }: Cron, sinceMidnight: number): number {
  const minute = Math.ceil(sinceMidnight / MINUTE);
  const hour = Math.floor(minute / 60);
  return countBelow(hours, hour) * minutes.length + (hours.includes(hour) ? countBelow(minutes, minute % 60) : 0);
}

function timeAtRank({ hours, minutes }: Cron, rank: number): number {
  return ((hours[Math.floor(rank / minutes.length)] ?? 0) * 60 + (minutes[rank % minutes.length] ?? 0)) * MINUTE;
}

/** The slots of one matching local day that lie in (after, upTo]. */
function slotsOn(cron: Cron, zone: string, day: number, after: number, upTo: number) {
  const midnight = day * DAY;
  const slots = { count: 0, first: Infinity, last: -Infinity };
  for (const { from, to, offset } of stretchesOf(cron, zone, day)) {
    const start = rankOf(cron, Math.max(from, Math.floor(after) + 1 + offset) - midnight);
    const end = rankOf(cron, Math.min(to, Math.floor(upTo) + 1 + offset) - midnight);
    if (end <= start) continue;
    slots.count += end - start;
    slots.first = Math.min(slots.first, midnight + timeAtRank(cron, start) - offset);
    slots.last = Math.max(slots.last, midnight + timeAtRank(cron, end - 1) - offset);
  }
  return slots;
}

/** A local day is never more than one from the UTC day. */
const firstDayFor = (instant: number) => Math.floor(instant / DAY) - 1;
const lastDayFor = (instant: number) => Math.floor(instant / DAY) + 1;

export function nextCronSlot(expression: string, zone: string, after: number): number {
  const cron = parseCron(expression);
  let next = Infinity;
  for (let day = firstDayFor(after); day <= lastDayFor(next); day++) {
    if (next === Infinity) day = matchingDayFrom(cron, day);
    else if (!matchesDate(cron, new Date(day * DAY))) continue;
    next = Math.min(next, slotsOn(cron, zone, day, after, Infinity).first);
  }
  return next;
}

/** How many slots lie in (after, upTo], and the last. The cost grows with the days between, not with the slots. */
export function cronSlots(expression: string, zone: string, after: number, upTo: number) {
  const cron = parseCron(expression);
  const total = { count: 0, last: -Infinity };
  for (let day = firstDayFor(after); day <= lastDayFor(upTo); day++) {
    if (!matchesDate(cron, new Date(day * DAY))) continue;
    const { count, last } = slotsOn(cron, zone, day, after, upTo);
    total.count += count;
    total.last = Math.max(total.last, last);
  }
  return total;
}
