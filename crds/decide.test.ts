import { describe, expect, test } from '@jest/globals';
import { type RunRecord, decide, nextRunTime, utcDay } from './decide.ts';
import { DAY, HOUR, MINUTE } from './duration.ts';
import { type Timing, scheduleOf } from './schedule.ts';

const at = (time: string) => Date.parse(`${time.length > 8 ? time : `2027-01-07T${time}`}Z`); // a Thursday
const schedule = (timing: Timing, since = at('09:00'), cap = 144) => scheduleOf(timing, since, cap);
const record = (fields: Partial<RunRecord> = {}): RunRecord => ({
  paused: false,
  active: false,
  day: 0,
  runsToday: 0,
  tokensSpent: false,
  ...fields,
});
const ran = (time: number, fields = {}) => record({ lastDue: time, lastStartedAt: time, day: utcDay(time), ...fields });
const runs = (due: number, skipped = 0) => ({ kind: 'run', slot: { kind: 'timer', due }, skipped });
const waits = (until: number) => ({ kind: 'wait', until });
const blocked = (reason: string, until?: number) => ({ kind: 'blocked', reason, until });

const twoHourly = schedule({ trigger: { every: '2h' } });
const minutely = schedule({ trigger: { at: '* * * * *' } });

describe('every', () => {
  test('runs at once, and a late start does not move the next slot', () => {
    expect(decide(twoHourly, record(), at('09:00'))).toEqual(runs(at('09:00')));
    expect(decide(twoHourly, ran(at('09:00'), { lastStartedAt: at('09:20') }), at('09:30'))).toEqual(
      waits(at('11:00')),
    );
  });

  test('a restart or a requested run leaves the cadence alone', () => {
    expect(decide(twoHourly, ran(at('09:00')), at('10:47'))).toEqual(waits(at('11:00')));
    expect(decide(twoHourly, ran(at('09:00'), { lastStartedAt: at('10:47') }), at('11:00'))).toEqual(runs(at('11:00')));
  });

  test.each([
    [{ every: '720h' }, at('09:00') + 30 * DAY],
    [{ at: '0 4 7 2 *' }, at('2027-02-07T04:00')],
  ])('%j waits longer than a 32-bit timer can, however often it is woken', (trigger, due) => {
    for (const now of [at('09:01'), at('09:00') + 2 ** 31, due - 1]) {
      expect(decide(schedule({ trigger }), ran(at('09:00')), now)).toEqual(waits(due));
    }
  });
});

describe('missed slots', () => {
  test("a weekend's pause gives one run, and counts the rest", () => {
    const monday = at('2027-01-11T09:00');
    expect(decide(minutely, ran(at('2027-01-08T17:00')), monday + 5000)).toEqual(runs(monday, 64 * 60 - 1));
  });

  test('ten years of downtime are counted exactly', () => {
    const now = at('09:00') + 3653 * DAY;
    const berlin = schedule({ trigger: { at: '* * * * *', timeZone: 'Europe/Berlin' } });
    expect(decide(berlin, record(), now)).toEqual(runs(now, 3653 * 1440 - 1));
    expect(decide(schedule({ trigger: { every: '1s' } }), record(), now)).toEqual(runs(now, 3653 * 86_400));
  });

  test('a pause across one tick gives one run, not two', () => {
    expect(decide(minutely, ran(at('09:01'), { paused: true }), at('09:02'))).toEqual(blocked('Paused'));
    expect(decide(minutely, ran(at('09:01')), at('09:02:30'))).toEqual(runs(at('09:02')));
    expect(decide(minutely, ran(at('09:02')), at('09:02:30'))).toEqual(waits(at('09:03')));
  });

  test('a new or edited schedule has no past', () => {
    const edited = schedule({ trigger: { at: '0 11 * * 5' } }, at('23:49'));
    for (const history of [record(), ran(at('2026-12-25T11:30'))]) {
      expect(decide(edited, history, at('23:49'))).toEqual(waits(at('2027-01-08T11:00')));
    }
  });

  test('a long run holds back the next, and a lost one is not repeated', () => {
    expect(decide(twoHourly, ran(at('09:00'), { active: true }), at('11:30'))).toEqual(blocked('Running'));
    expect(decide(twoHourly, ran(at('09:00')), at('09:15'))).toEqual(waits(at('11:00')));
    expect(decide(twoHourly, ran(at('09:00')), at('11:30'))).toEqual(runs(at('11:00')));
  });

  test('a minimum interval delays a timer, which then runs its newest slot', () => {
    const spaced = schedule({ trigger: { every: '1m' }, minInterval: '10m' });
    expect(decide(spaced, ran(at('09:00')), at('09:05'))).toEqual(waits(at('09:10')));
    expect(decide(spaced, ran(at('09:00')), at('09:10'))).toEqual(runs(at('09:10'), 9));
  });
});

describe('feeds', () => {
  const feed = schedule({ trigger: { feed: 'mail.changes' } });
  const changes = (first: string, last: string) => ({ changes: { seq: 7, firstAt: at(first), lastAt: at(last) } });

  test('each change restarts the debounce, up to five times its length', () => {
    expect(decide(feed, record(), at('10:00'))).toEqual(blocked('WaitingForChanges'));
    expect(decide(feed, record(changes('10:00', '10:01')), at('10:02'))).toEqual(waits(at('10:03')));
    expect(decide(feed, record(changes('10:00', '10:09')), at('10:09'))).toEqual(waits(at('10:10')));
    expect(decide(feed, record(changes('10:00', '10:10')), at('10:10'))).toEqual({
      kind: 'run',
      slot: { kind: 'feed', seq: 7 },
      skipped: 0,
    });
  });

  test('a change dated before the first does not shorten the debounce', () => {
    expect(decide(feed, record(changes('10:00', '09:00')), at('10:01'))).toEqual(waits(at('10:02')));
  });

  test('changes that a failed run left are offered again after ten minutes', () => {
    const failed = record({ ...changes('10:00', '10:00'), lastStartedAt: at('10:02') });
    expect(decide(feed, failed, at('10:03'))).toEqual(waits(at('10:12')));
    expect(decide(feed, failed, at('10:12')).kind).toBe('run');
  });
});

describe('requests and caps', () => {
  const request = { request: { seq: 3 } };
  const midnight = at('2027-01-08T00:00');

  test('a request runs a manual agent, whatever the minimum interval', () => {
    const manual = schedule({ minInterval: '1h' });
    expect(decide(manual, record(), at('10:00'))).toEqual(blocked('Manual'));
    expect(decide(manual, ran(at('09:59'), request), at('10:00'))).toMatchObject({ slot: { kind: 'request', seq: 3 } });
  });

  test('a spent cap blocks timers and requests alike, and says when it resets', () => {
    const capped = ran(at('09:00'), { runsToday: 144, ...request });
    expect(decide(twoHourly, capped, at('12:00'))).toEqual(blocked('RunCapReached', midnight));
    expect(decide(twoHourly, capped, midnight).kind).toBe('run');
  });

  test('spent tokens block until the next UTC day', () => {
    const spent = ran(at('09:00'), { tokensSpent: true });
    expect(decide(twoHourly, spent, at('12:00'))).toEqual(blocked('TokenCapReached', midnight));
    expect(decide(twoHourly, spent, midnight)).toEqual(runs(at('23:00'), 6));
  });

  test('the next run time looks past a cap and an active run, but not past a pause', () => {
    const daily = schedule({ trigger: { at: '0 12 * * *' } }, at('09:00'), 1);
    expect(nextRunTime(daily, ran(at('12:00'), { runsToday: 1, active: true }), at('12:01'))).toBe(
      midnight + 12 * HOUR,
    );
    expect(nextRunTime(daily, record({ paused: true }), at('10:00'))).toBeUndefined();
    expect(nextRunTime({ ...daily, runsPerDay: 0 }, record(), at('10:00'))).toBeUndefined();
  });
});

describe('a clock that was turned back', () => {
  test('by seconds is waited out, and by more is reported', () => {
    expect(decide(twoHourly, ran(at('11:00')), at('11:00') - 5000)).toEqual(waits(at('11:00')));
    expect(decide(twoHourly, ran(at('11:00')), at('11:00') - 2 * MINUTE)).toEqual(blocked('ClockSkew', at('11:00')));
  });

  test("does not reopen yesterday's cap", () => {
    const tomorrow = record({ day: utcDay(at('09:00')) + 1, request: { seq: 1 } });
    expect(decide(twoHourly, tomorrow, at('23:00'))).toMatchObject({ reason: 'ClockSkew' });
  });
});
