import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import {
  type RunRecord,
  type Schedule,
  decide,
  dueSlots,
  nextSlot,
  runRecordSchema,
  scheduleSchema,
  utcDay,
} from './decide.ts';
import { DAY, HOUR, MINUTE } from './duration.ts';
import { scheduleOf } from './schedule.ts';

const timing = fc.record({
  trigger: fc.oneof(
    fc.record({ every: fc.constantFrom('7m', '1h', '90m1s', '1d') }),
    fc.record({
      at: fc.constantFrom('*/20 * * * *', '30 2 * * *', '0,30 0-3 * * *', '0 0 * * SUN'),
      timeZone: fc.constantFrom('UTC', 'Europe/Berlin', 'America/New_York', 'Australia/Lord_Howe', 'America/Santiago'),
    }),
    fc.constantFrom({ feed: 'mail.changes' }, undefined),
  ),
  minInterval: fc.constantFrom(undefined, '0s', '45m'),
});

const event = fc.oneof(
  { weight: 8, arbitrary: fc.record({ kind: fc.constantFrom('wake', 'wake', 'end', 'end', 'end') }) },
  { weight: 4, arbitrary: fc.record({ kind: fc.constant('step'), ms: fc.integer({ min: -2 * HOUR, max: 6 * HOUR }) }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant('step'), ms: fc.constantFrom(-DAY, -MINUTE / 2, 2 * DAY) }) },
  {
    weight: 4,
    arbitrary: fc.record({ kind: fc.constantFrom('restart', 'pause', 'resume', 'resume', 'request', 'change') }),
  },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant('edit'), timing }) },
);

/** Each is just before a clock change in one of the zones above. */
const start = fc.constantFrom(
  '2027-03-13',
  '2027-03-27',
  '2027-04-03',
  '2027-09-04',
  '2027-10-02',
  '2027-10-30',
  '2027-11-06',
);

/** A journal that obeys `decide`, and checks each answer against a tally of its own. */
class History {
  now: number;
  schedule: Schedule;
  record: RunRecord = { paused: false, active: false, day: 0, runsToday: 0, tokensSpent: false };
  seq = 0;
  started = new Set<string>();
  runsByDay = new Map<number, number>();
  /** Timer slots of the current schedule that were run or counted as skipped, and the newest slot before it. */
  accounted = 0;
  inherited: number | undefined;

  constructor(now: number, schedule: Schedule) {
    [this.now, this.schedule] = [now, schedule];
  }

  apply(event: any): void {
    const { record, schedule, now } = this;
    if (event.kind === 'wake') this.now = (decide(schedule, record, now) as any).until ?? now;
    if (event.kind === 'step') this.now += event.ms;
    if (event.kind === 'end') record.active = false;
    if (event.kind === 'pause' || event.kind === 'resume') record.paused = event.kind === 'pause';
    if (event.kind === 'request') record.request = { seq: ++this.seq };
    if (event.kind === 'change')
      record.changes = { seq: ++this.seq, firstAt: record.changes?.firstAt ?? now, lastAt: now };
    if (event.kind === 'restart') {
      this.record = runRecordSchema.parse(JSON.parse(JSON.stringify({ ...record, active: false })));
      this.schedule = scheduleSchema.parse(JSON.parse(JSON.stringify(schedule)));
    }
    if (event.kind === 'edit') {
      this.schedule = scheduleOf(event.timing, now, schedule.runsPerDay);
      [this.accounted, this.inherited] = [0, record.lastDue];
    }
    // Twice, as two leaders would.
    this.admit();
    this.admit();
    expect(this.accounted + dueSlots(this.schedule, this.record.lastDue, this.now).count).toBe(this.slotsSoFar());
  }

  slotsSoFar(): number {
    const upTo = Math.max(this.now, this.record.lastDue ?? 0);
    let count = 0;
    for (let due = nextSlot(this.schedule, this.inherited); due <= upTo; due = nextSlot(this.schedule, due)) count++;
    return count;
  }

  admit(): void {
    const { record, schedule, now } = this;
    const decision = decide(schedule, record, now);
    if (decision.kind !== 'run') {
      if (decision.until === undefined) return;
      expect(decision.until).toBeGreaterThan(now);
      expect(decide(schedule, record, decision.until - 1).kind).not.toBe('run');
      return;
    }
    const { slot, skipped } = decision;
    const today = utcDay(now);
    expect(record).toMatchObject({ active: false, paused: false });
    expect(this.started.has(JSON.stringify(slot))).toBe(false);
    this.started.add(JSON.stringify(slot));
    this.runsByDay.set(today, (this.runsByDay.get(today) ?? 0) + 1);
    expect(this.runsByDay.get(today)).toBeLessThanOrEqual(schedule.runsPerDay);
    if (slot.kind !== 'request')
      expect(now - (record.lastStartedAt ?? 0)).toBeGreaterThanOrEqual(schedule.minIntervalMs);

    if (slot.kind === 'timer') {
      expect(slot.due).toBeGreaterThanOrEqual(schedule.since);
      expect(slot.due).toBeLessThanOrEqual(now);
      expect(nextSlot(schedule, slot.due)).toBeGreaterThan(now);
      this.accounted += 1 + skipped;
      record.lastDue = slot.due;
    } else {
      delete record[slot.kind === 'feed' ? 'changes' : 'request'];
    }
    Object.assign(record, {
      active: true,
      lastStartedAt: now,
      day: today,
      runsToday: record.day === today ? record.runsToday + 1 : 1,
    });
  }
}

test('no history of restarts, clock steps, edits and pauses repeats a slot, overlaps runs, passes a cap or loses a slot', async () => {
  let runs = 0;
  const events = fc.array(event, { minLength: 30, maxLength: 60 });
  const property = fc.property(start, timing, fc.constantFrom(1, 3, 144), events, (day, first, cap, events) => {
    const history = new History(Date.parse(day), scheduleOf(first, Date.parse(day), cap));
    for (const next of events) history.apply(next);
    runs += history.started.size;
  });
  await fc.assert(property, { seed: 3, numRuns: 150 });
  expect(runs).toBeGreaterThan(400);
});
