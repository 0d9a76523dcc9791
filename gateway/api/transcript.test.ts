import { expect, test } from '@jest/globals';
import { readTranscript, TranscriptError } from './transcript.ts';

// The routine worker's tests read logs that dsh itself wrote.
const line = (type, data, time = 0) => `${JSON.stringify({ type, time, data })}\n`;
const say = (text, kind) => line('user/message', { content: [{ type: 'text', text }], source: { kind } });
const log = [
  '{"type":"session","version":0}\n',
  say('Go.\nNow.', 'user'),
  say('A list of skills.', 'plugin'),
  '{"type":"text-chunks","seq0":4}\n',
  line('turn/end', { reason: { kind: 'completed' } }, 1000),
].join('');

test('a log gives the same entries wherever it is cut while it grows', () => {
  for (let cut = 0; cut <= log.length; cut++) {
    const first = readTranscript(log.slice(0, cut));
    const second = readTranscript(first.rest + log.slice(cut));
    expect([...first.entries, ...second.entries]).toEqual([
      { time: '1970-01-01T00:00:00.000Z', kind: 'prompt', text: 'Go.\nNow.' },
      { time: '1970-01-01T00:00:01.000Z', kind: 'end', reason: 'completed' },
    ]);
  }
});

test.each(['not json\n', 'null\n', line('tool/call', {}), line('session/title', { title: 'x' }, 1e300)])(
  'the damaged line %j is reported, not passed over',
  (damaged) => expect(() => readTranscript(log + damaged)).toThrow(TranscriptError),
);

test('a log from a newer release is refused', () => {
  expect(() => readTranscript('{"type":"session","version":1}\n')).toThrow('newer release');
});
