import { expect, test } from '@jest/globals';
import { scheduleOf } from './schedule.ts';
import { scheduleWarnings } from './schedule-warnings.ts';

const warningsFor = (timing: object, cap = 144) => scheduleWarnings(scheduleOf(timing, 0, cap)).join();

test.each([
  [{ trigger: { every: '5m' } }, '288 runs a day, over the cap of 144'],
  [{ trigger: { at: '* 9-17 * * MON' } }, '540 runs a day'],
  [{ trigger: { at: '*/90 * * * *' } }, 'never reached'],
  [{ trigger: { at: '0 9 1 * MON' } }, 'either matches'],
  [{ trigger: { at: '0,5 9 * * *' }, minInterval: '10m' }, 'min_interval is longer'],
])('%j is warned about', (timing, warning) => {
  expect(warningsFor(timing)).toContain(warning);
});

test.each([{}, { trigger: { every: '10m' } }, { trigger: { at: '@daily' } }, { trigger: { feed: 'a.b' } }])(
  '%j is not',
  (timing) => {
    expect(warningsFor(timing)).toBe('');
  },
);
