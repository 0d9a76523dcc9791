import { expect, test } from '@jest/globals';
import { parseDuration, tidyDuration } from './duration.ts';

test.each([
  ['0', 0],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1.5h', 5_400_000],
  ['.5s', 500],
  ['+1500ms', 1500],
  ['2000000µs', 2000],
  ['1d', 86_400_000],
  ['2w1d', 1_296_000_000],
  ['720h', 2_592_000_000],
])('%s is %d ms', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test.each(['', '30', 'h', '-1h', '1y', '1e3s', '1,5h', '1h30', '2h\n', `${'9'.repeat(40)}s`])(
  '%j is refused',
  (text) => {
    expect(() => parseDuration(text)).toThrow('such as 30m, 2h or 1h30m');
  },
);

test('typed durations are respelled, but digits are never joined', () => {
  expect(['2H', '1h 30m', ' 2 h ', '1 30m'].map(tidyDuration)).toEqual(['2h', '1h30m', '2h', '1 30m']);
  expect(() => tidyDuration('30')).toThrow('Write 30s, 30m or 30h.');
});
