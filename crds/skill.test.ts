import { expect, test } from '@jest/globals';
import { skillText } from './examples.fixture.ts';
import { checkSkill, checkSkills, skillForWorker } from './skill.ts';

test.each([
  ['a byte-order mark', `\uFEFF${skillText}`],
  ['CRLF', skillText.replaceAll('\n', '\r\n')],
  ['spaces after the dashes', skillText.replaceAll('---', '---  ')],
  ['blank lines first', `\n\n${skillText}`],
])('a skill with %s reaches the worker clean', (_, saved) => {
  const files = { 'SKILL.md': saved, 'notes/a.md': '\uFEFFkept\r\n' };
  expect(checkSkill('triage', files)).toBe('triage');
  expect(skillForWorker(files)).toEqual({ ...files, 'SKILL.md': skillText });
});

test.each([
  ['# Triage', 'SKILL.md:1: has no front matter'],
  ['---\nname: triage\ndescription: d\n', 'SKILL.md:1: has no front matter'],
  ['---\nname: triage\n---', 'SKILL.md:2: description: is missing'],
  ['\n---\ndescription: d\nname: Inbox Triage\n---', 'SKILL.md:4: name: must be lower-case words'],
  ['---\nname: triage\ndescription: Use when: mail\n---', 'SKILL.md:3:'],
  [
    '---\nname: triage\ndescription: d\nuserInvocable: true\n---',
    'SKILL.md:4: userInvocable: is not read. Write "user-invocable".',
  ],
  [
    '---\nname: triage\ndescription: d\nuser-invocable: maybe\n---',
    'SKILL.md:4: user-invocable: must be true or false',
  ],
])('%j, which dsh would pass over, is reported', (text, message) => {
  expect(() => checkSkill('triage', { 'SKILL.md': text })).toThrow(message);
});

test.each([
  '../x',
  '/etc/x',
  'a/../../x',
  'a//b',
  './a',
  'a\\..\\b',
  'a\0',
  '.git/hooks/x',
  '__proto__',
  'skill.md',
  'SKILL.md/x',
])('the path %j is refused', (path) => {
  expect(() => checkSkill('triage', { 'SKILL.md': skillText, [path]: 'x' })).toThrow(/relative path|Rename one/);
});

test('a skill may not hide another of the same name', () => {
  const files = { 'SKILL.md': skillText };
  expect(() => checkSkills({ a: files, b: files })).toThrow('b/SKILL.md: has the same name as the skill in a');
});
