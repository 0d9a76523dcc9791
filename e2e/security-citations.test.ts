import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';

const read = (path: string) => readFileSync(`${import.meta.dirname}/../${path}`, 'utf8');
const page = read('docs/security.md');
const citations = [...page.matchAll(/`([\w/.-]+\.test\.ts)`: ((?:"[^"]+"(?:, )?)+)/g)];

test('the security page cites tests for each of the eight invariants, in a form that is checked below', () => {
  expect(page.match(/^\| I\d .*\.test\.ts`: "/gm)).toHaveLength(8);
  expect(citations).toHaveLength(page.match(/\.test\.ts`/g)!.length);
});

test.each(citations.flatMap(([, file, names]) => names.match(/(?<=^"|, ")[^"]+/g)!.map((name) => [file, name])))(
  '%s has "%s"',
  (file, name) => {
    const titles = [...read(file).matchAll(/\b(?:test|describe)\(\s*(['"])(.+?)\1,/g)].map(([, , title]) => title);
    expect(titles.filter((title) => title.includes(name))).not.toEqual([]);
  },
);
