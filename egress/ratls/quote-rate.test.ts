import { afterEach, expect, jest, test } from '@jest/globals';
import { QuoteRate } from './quote-rate.ts';

afterEach(() => void jest.useRealTimers());

test("a second's worth of quotes pass at once, five more seconds' worth wait, and the rest are refused", async () => {
  jest.useFakeTimers();
  const rate = new QuoteRate(10);
  const counts = { passed: 0, AttestationBusy: 0 };
  for (let i = 0; i < 100; i++) {
    rate.turn().then(
      () => counts.passed++,
      (error) => counts[error.reason]++,
    );
  }
  await jest.advanceTimersByTimeAsync(0);
  expect(counts).toEqual({ passed: 10, AttestationBusy: 40 });
  await jest.advanceTimersByTimeAsync(1000);
  expect(counts.passed).toBe(20);
  await jest.advanceTimersByTimeAsync(4000);
  expect(counts.passed).toBe(60);
});
