import { expect, test } from '@jest/globals';
import { chatSessionDirectory, runLog, sessionDirectory } from './folder-layout.ts';

test('names that look alike get different session directories, each one short and plain', () => {
  const long = 'a'.repeat(62);
  const names = ['a b', 'a-b', 'A-b', 'a_b', 'chat', '日本', '中国', `${long}1`, `${long}2`];
  const directories = names.map(sessionDirectory);
  expect(new Set([...directories, chatSessionDirectory]).size).toBe(names.length + 1);
  for (const directory of directories) expect(directory).toMatch(/^sessions\/[a-z0-9][a-z0-9-]{1,80}$/);
});

test('a log stays where earlier releases put it', () => {
  expect(runLog('Inbox triage', 'r1')).toBe('sessions/inbox-triage-cb67eb6b275eea6ad31b66152958bcc4/r1/session.jsonl');
});

test.each(['', '..', '../other', 'a/b', 'a\n'])('%j is not a run id', (runId) => {
  expect(() => runLog('agent', runId)).toThrow('not a run id');
});
