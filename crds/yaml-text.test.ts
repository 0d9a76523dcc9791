import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parse } from 'yaml';
import * as z from 'zod';
import { awkwardText } from './text.fixture.ts';
import { readYaml, readYamlDocuments, writeYaml } from './yaml-text.ts';

test('what is written reads back the same in YAML 1.1 and 1.2', async () => {
  const property = fc.property(awkwardText, awkwardText, (key, text) => {
    const value = { on: 'no', list: [text], map: { [`${key}.`]: text }, last: text };
    expect(readYaml(writeYaml(value), 'f').value).toEqual(value);
    expect(parse(writeYaml(value), { version: '1.1' })).toEqual(value);
  });
  await fc.assert(property, { seed: 9, numRuns: 600 });
});

test('prose is written as a block that reads well in a diff', () => {
  expect(writeYaml({ text: '# Title\n\n  - item\n' })).toBe('text: |\n  # Title\n\n    - item\n');
});

test('empty documents are passed over, and lines count from the top of the file', () => {
  const documents = [
    ...readYamlDocuments('---\n# none\n---\na: &x {b: 1}\nc: {<<: *x}\n---\nd:\n  - e: 1\n---\n', 'f'),
  ];
  expect(documents.map(({ value }) => value)).toEqual([{ a: { b: 1 }, c: { b: 1 } }, { d: [{ e: 1 }] }]);
  expect(documents[1].lineOf(['d', 0, 'e'])).toBe(8);
});

const laughs = [...'bcdefghij'].map((name, index) => `${name}: &${name} [${Array(9).fill(`*${'abcdefghi'[index]}`)}]`);

test.each([
  ['an alias bomb', `a: &a [x]\n${laughs.join('\n')}`, 'in place of aliases'],
  ['many aliases', `a: &a 1\nb: [${Array(101).fill('*a')}]`, 'more than 100 aliases'],
  ['an alias inside its anchor', 'a: &a [*a]', 'refers to itself'],
  ['deep nesting', '['.repeat(1_000_000), 'nests deeper than 64'],
  ['a huge document', `[${'1,'.repeat(1_000_000)}]`, 'more than 200000 tokens'],
  ['a huge file', ' '.repeat(33 * 1024 * 1024), 'is larger than'],
  ['a huge value', `a: |\n${' x\n'.repeat(1_000_000)}`, 'a value is longer than 2 MiB'],
  ['endless empty documents', '---\n'.repeat(100_002), 'more than 100000 documents'],
  ['a repeated key', 'on: 1\n"on": 2', 'f:2: the key "on" appears twice'],
  ['__proto__', '__proto__: {a: 1}', 'is reserved'],
  ['a Markdown fence', '```yaml\na: 1\n```', 'f:1: this is a Markdown fence'],
  ['a no-break space after a colon', 'a:\u00a01\nb: 2', 'f:1: this line has a no-break space'],
  ['indentation by no-break spaces', 'a:\n\u00a0\u00a0b: 2', 'f:2: this line has a no-break space'],
  ['a tab', 'a:\n\tb: 1', 'Indent with spaces'],
  ['a colon in plain text', 'a: Note: this', 'f:1:'],
  ['a word read as a tag', 'a: !urgent mail', 'Put the value in quotes: "!urgent mail"'],
  ['a second document', 'a: 1\n---\nb: 2', 'f:3: a second document'],
  ['a number that kubectl reads as octal', 'a: 010', 'disagree about 010'],
])('%s is refused', (_, text, message) => {
  expect(() => readYaml(text, 'f').parse(z.unknown())).toThrow(message);
});
