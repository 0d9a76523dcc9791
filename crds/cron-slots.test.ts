import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseCron } from './cron.ts';
import { cronSlots, nextCronSlot } from './cron-slots.ts';
import { DAY, MINUTE } from './duration.ts';
import { checkTimeZone } from './time-zone.ts';

function slots(cron: string, zone: string, from: string, count: number): string[] {
  let time = Date.parse(from);
  return Array.from({ length: count }, () =>
    new Date((time = nextCronSlot(cron, zone, time))).toISOString().slice(0, 16),
  );
}

describe('daylight saving', () => {
  test('a fixed time in a repeated hour runs the first time only', () => {
    expect(slots('0 2 * * *', 'Europe/Berlin', '2023-10-28T12:00Z', 2)).toEqual([
      '2023-10-29T00:00',
      '2023-10-30T01:00',
    ]);
  });

  test.each(['2026-03-07T12:00Z', '2026-03-08T07:10Z'])(
    'a skipped time moves later by the gap, asked at %s',
    (from) => {
      expect(slots('30 2 * * *', 'America/New_York', from, 2)).toEqual(['2026-03-08T07:30', '2026-03-09T06:30']);
    },
  );

  test('the newest missed slot is found on the day of the gap', () => {
    const missed = cronSlots(
      '0 2 * * *',
      'America/New_York',
      Date.parse('2020-03-06T12:00Z'),
      Date.parse('2020-03-08T07:01Z'),
    );
    expect(missed).toEqual({ count: 2, last: Date.parse('2020-03-08T07:00Z') });
  });

  test('a * hour follows elapsed time', () => {
    expect(slots('30 * * * *', 'Europe/Berlin', '2023-10-29T00:00Z', 3)).toEqual([
      '2023-10-29T00:30',
      '2023-10-29T01:30',
      '2023-10-29T02:30',
    ]);
  });
});

describe('fields', () => {
  test.each([
    ['0 0 * * 7', ['2027-01-03T00:00', '2027-01-10T00:00']],
    ['0 0 * * 0,7', ['2027-01-03T00:00', '2027-01-10T00:00']],
    ['0 0 * * SAT-SUN', ['2027-01-02T00:00', '2027-01-03T00:00', '2027-01-09T00:00']],
    ['0 0 * * 5-7', ['2027-01-02T00:00', '2027-01-03T00:00', '2027-01-08T00:00']],
    ['0 0 ? * wed', ['2027-01-06T00:00']],
    ['0 0 */1 * 1', ['2027-01-04T00:00', '2027-01-11T00:00']],
    ['0 0 5 * MON', ['2027-01-04T00:00', '2027-01-05T00:00']],
    ['0 0 31 2 MON', ['2027-02-01T00:00']],
    ['1,1,0-1 5 1 jul *', ['2027-07-01T05:00', '2027-07-01T05:01', '2028-07-01T05:00']],
    ['50/5 00 * * *', ['2027-01-01T00:50', '2027-01-01T00:55', '2027-01-02T00:50']],
    ['0 0 29 2 *', ['2028-02-29T00:00', '2032-02-29T00:00']],
    ['@weekly', ['2027-01-03T00:00']],
    ['@annually', ['2028-01-01T00:00']],
  ])('%s', (cron, expected) => {
    expect(slots(cron, 'UTC', '2027-01-01T00:00Z', expected.length)).toEqual(expected);
  });

  test.each([
    ['', 'five-field'],
    ['17 * * FRI', 'five-field'],
    ['0 0 17 * * FRI', 'five-field'],
    ['@secondly', 'five-field'],
    ['0 0 31 4 *', 'never fires. Choose a date that exists, or remove the trigger'],
    ['0 0 30,31 2 *', 'never fires'],
    ['60 * * * *', '"60" is not a valid minute. Use 0-59'],
    ['*/0 * * * *', 'not a valid minute'],
    ['H * * * *', 'not a valid minute'],
    ['1, * * * *', 'not a valid minute'],
    ['0 22-2 * * *', 'not a valid hour'],
    ['0 0 L * *', 'not a valid day of month'],
    ['0 0 * MON *', 'not a valid month'],
    ['0 0 * * 1#2', 'not a valid day of week'],
    ['0 0 * * FRIDAY', 'SUN-SAT'],
  ])('%j is refused', (cron, message) => {
    expect(() => parseCron(cron)).toThrow(message);
  });

  test.each(['Mars/Olympus', 'EST', 'ist'])('the time zone %s is refused', (zone) => {
    expect(() => checkTimeZone(zone)).toThrow('Use an IANA name');
  });
});

// The check below shares nothing with the code above: it watches a wall clock, one minute at a time.

function watchClock(timeZone: string, around: string) {
  const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' });
  return Array.from({ length: 5 * 1440 }, (_, minute) => {
    const time = Date.parse(around) - 2 * DAY + minute * MINUTE;
    return { time, wall: Date.parse(`${format.format(time).replace(' ', 'T')}Z`) };
  });
}

function field(least: number, most: number, weightOfStar: number) {
  const value = fc.integer({ min: least, max: most });
  const item = fc.oneof(
    value.map((only) => ({ text: `${only}`, has: (n) => n === only })),
    fc.tuple(value, value, fc.integer({ min: 1, max: 4 })).map(([a, b, step]) => {
      const [low, high] = [Math.min(a, b), Math.max(a, b)];
      return { text: `${low}-${high}/${step}`, has: (n) => n >= low && n <= high && (n - low) % step === 0 };
    }),
    fc.integer({ min: 2, max: 7 }).map((step) => ({ text: `*/${step}`, has: (n) => (n - least) % step === 0 })),
  );
  const list = fc.array(item, { minLength: 1, maxLength: 3 }).map((items) => ({
    text: items.map(({ text }) => text).join(),
    has: (n) => items.some(({ has }) => has(n)),
  }));
  return fc.oneof(
    { weight: weightOfStar, arbitrary: fc.constant({ text: '*', has: () => true }) },
    { weight: 4, arbitrary: list },
  );
}

function observe(clock: ReturnType<typeof watchClock>, [minute, hour, day, month, weekday]: any[]): number[] {
  const matches = (wall: number) => {
    if (!minute.has((wall / 60_000) % 60) || !hour.has(((wall / 3_600_000) | 0) % 24)) return false;
    const date = new Date(wall);
    if (!month.has(date.getUTCMonth() + 1)) return false;
    const days = [
      day.has(date.getUTCDate()),
      weekday.has(date.getUTCDay()) || (date.getUTCDay() === 0 && weekday.has(7)),
    ];
    return day.text !== '*' && weekday.text !== '*' ? days.some(Boolean) : days.every(Boolean);
  };
  const everyHour = [...Array(24).keys()].every(hour.has);
  const fired = new Set<number>();
  let latestWall = clock[0].wall - MINUTE;
  for (const { time, wall } of clock) {
    for (let skipped = latestWall + MINUTE; !everyHour && skipped < wall; skipped += MINUTE) {
      if (matches(skipped)) fired.add(time + skipped - latestWall - MINUTE);
    }
    if ((everyHour || wall > latestWall) && matches(wall)) fired.add(time);
    if (wall > latestWall) latestWall = wall;
  }
  return [...fired].sort((a, b) => a - b);
}

test.each([
  ['UTC', '2028-02-29'],
  ['Europe/Berlin', '2027-03-28'],
  ['Europe/Berlin', '2027-10-31'],
  ['America/New_York', '2027-03-14'],
  ['America/New_York', '2027-11-07'],
  ['Australia/Lord_Howe', '2027-04-03'], // by half an hour
  ['Australia/Lord_Howe', '2027-10-02'],
  ['America/Santiago', '2025-04-06'], // at midnight
  ['America/Santiago', '2025-09-07'],
  ['America/Nuuk', '2025-03-30'], // into the next day
  ['Antarctica/Troll', '2025-03-30'], // by two hours
  ['Pacific/Chatham', '2027-09-25'],
  ['Pacific/Apia', '2011-12-30'], // a whole day skipped
  ['Asia/Kathmandu', '2027-12-31'],
])('slots in %s around %s agree with a minute-by-minute check', async (zone, around) => {
  const clock = watchClock(zone, around);
  const fields = fc.tuple(field(0, 59, 1), field(0, 23, 1), field(1, 28, 8), field(1, 12, 16), field(0, 7, 8));
  const offset = fc.integer({ min: 0, max: 2 * DAY });
  const property = fc.property(fields, offset, offset, (chosen, lead, trail) => {
    const cron = chosen.map(({ text }) => text).join(' ');
    const [after, upTo] = [clock[0].time + lead, clock[clock.length - 1].time - trail];
    const expected = observe(clock, chosen).filter((time) => time > after && time <= upTo);
    const stepped = [];
    for (let time = after; (time = nextCronSlot(cron, zone, time)) <= upTo;) stepped.push(time);
    expect(stepped.join()).toBe(expected.join());
    expect(cronSlots(cron, zone, after, upTo)).toEqual({ count: expected.length, last: expected.at(-1) ?? -Infinity });
  });
  await fc.assert(property, { seed: Date.parse(around) / DAY, numRuns: 20 });
});
