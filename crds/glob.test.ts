import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { compileGlob } from './glob.ts';

test.each([
  ['*@example.com', 'bob@example.com', true],
  ['*@example.com', 'bob@example.com.evil.org', false],
  ['*@example.com', 'bob@exampleXcom', false],
  ['*@example.com', 'bob@example.com\n', false],
  ['mail.send', 'x\nmail.send', false],
  ['*rm *', 'ls\nrm /a/b', true],
  ['?', '🙂', true],
  ['a\\*', 'a*', true],
  ['a\\*', 'ab', false],
  ['[urgent]*', '[urgent] call', true],
  ['Mail.*', 'mail.send', false],
])('%j against %j is %s', (pattern, text, expected) => {
  expect(compileGlob(pattern)(text)).toBe(expected);
});

test('agrees with a matcher that tries every split', async () => {
  const naive = ([head, ...rest]: string[], text: string[]): boolean => {
    if (head === undefined) return text.length === 0;
    if (head === '*') return [...Array(text.length + 1).keys()].some((skip) => naive(rest, text.slice(skip)));
    return text.length > 0 && (head === '?' || head === text[0]) && naive(rest, text.slice(1));
  };
  const made = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  const property = fc.property(
    made('a', '.', '🙂', '*', '*', '?'),
    made('a', 'a', '.', '🙂', '\n'),
    (pattern, text) => {
      return compileGlob(pattern)(text) === naive([...pattern], [...text]);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 5000 });
});

test('a pattern that would make a backtracking matcher run for ever gets its answer', () => {
  expect(compileGlob(`${'*a'.repeat(100)}*b`)('a'.repeat(1_000_000))).toBe(false);
});
