import { expect, test } from '@jest/globals';
import { pino } from 'pino';
import { podEventSchema } from '../api/control.ts';
import { EventRing } from './event-ring.ts';

function thrown(message: string, changes: object = {}): Error {
  const error = new Error(message);
  // The stack is made on first use, from the message as it is then.
  void error.stack;
  return Object.assign(error, changes);
}

test.each([
  ['a message', thrown('Dear Alice')],
  ['a message that looks like frames', thrown('Oh\n    at Alice (mail:1:1)')],
  ['a message that was shortened later', thrown('Oh\nDear Alice', { message: 'Oh' })],
  ['a message that was emptied', thrown('Dear Alice', { message: '' })],
  ['a code', thrown('Oh', { code: 'Alice' })],
  ['something other than an error', 'Dear Alice'],
])('nothing of %s reaches the log or the ring', (_, error) => {
  const lines: string[] = [];
  const events = new EventRing(pino({ base: null }, { write: (line) => void lines.push(line) }));
  events.fault('RunFault', error);
  expect(JSON.stringify([lines, events.list()])).not.toContain('Alice');
  expect(events.list()).toMatchObject([{ code: 'RunFault' }]);
});

test('a fault is logged with where it was thrown, and the ring is bounded', () => {
  const lines: string[] = [];
  const events = new EventRing(pino({}, { write: (line) => void lines.push(line) }));
  for (let count = 0; count < 501; count++) events.fault('RunFault', thrown('Oh', { code: 'ENOSPC' }));
  expect(JSON.parse(lines[0])).toMatchObject({ detail: 'Error ENOSPC', frames: expect.stringContaining('at thrown') });
  expect(events.list()).toHaveLength(500);
});

test("a detail as long as a model's name is cut to what diagnose accepts", () => {
  const events = new EventRing(pino({ enabled: false }));
  events.add('PeerVerdict', undefined, `Attested (${'m'.repeat(256)})`);
  expect(podEventSchema.parse(events.list()[0]).detail).toMatch(/^Attested \(m+$/);
});
