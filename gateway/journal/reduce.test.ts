import { expect, test } from '@jest/globals';
import { definitionSchema } from '../../crds/agent.ts';
import { DAY } from '../../crds/duration.ts';
import { changesForRun, runPrompt } from '../runs/run-prompt.ts';
import { reduce } from './reduce.ts';
import { emptyJournal } from './state.ts';

const definition = definitionSchema.parse({ name: 'Triage', instructions: 'You sort mail.' });
const accepted = { type: 'accepted', revision: { definition, signedAt: 1 }, trigger: 'feed', unrun: 0 };
const admitted = { type: 'admitted', run: 'run', slot: { kind: 'request', seq: 0 }, skipped: 0 };
const passGranted = { type: 'passGranted', pass: { id: 'ask', tool: 'mail.send', args: {} } };
const arrived = (...changes: unknown[]) => ({ type: 'changesArrived', changes, cursor: 'c1' });
const run = (changes: number, ending: object) => [admitted, { type: 'started', changes }, { type: 'ended', ...ending }];

function after(...events: object[]) {
  const state = emptyJournal([]);
  for (const event of [accepted, ...events]) reduce(state, { agent: 'key', at: DAY, ...event } as any);
  return state.agents.key;
}

test('a request is not swallowed by the follow-up run of an approval', () => {
  const agent = after(passGranted, { type: 'requested', wanted: true }, ...run(0, { outcome: 'Succeeded' }));
  expect([agent.requested, agent.passes]).toEqual([true, []]);
});

test.each(['Paused', 'RunCapReached'])('%s in the queue puts off just what was asked for', (reason) => {
  const ended = { type: 'ended', outcome: 'Cancelled', reason };
  expect(after({ type: 'requested', wanted: true }, admitted, ended)).toMatchObject({ requested: true, passes: [] });
  expect(after(passGranted, admitted, ended)).toMatchObject({ requested: false, passes: [{ id: 'ask' }] });
});

test('a success consumes the changes that the run was given, and none that came during it', () => {
  const [admit, start, end] = run(1, { outcome: 'Succeeded' });
  expect(after(arrived('first'), admit, start, arrived('second'), end).waiting).toMatchObject([{ value: 'second' }]);
});

test.each([
  ['ModelError', 1],
  ['PodRestarted', 1],
  ['PaymentRequired', 0],
  ['TokenCapReached', 0],
  ['ConsentEnded', 0],
  ['DefinitionRemoved', 0],
  ['RecordUnwritable', 0],
])('an ending by %s spends %d of the retries of a change', (reason, failures) => {
  expect(after(arrived('mail'), ...run(1, { outcome: 'Failed', reason })).waiting).toMatchObject([{ failures }]);
});

test("another feed starts without the old one's cursor and changes, and an edit of anything else keeps them", () => {
  expect(after(arrived('mail'), { ...accepted, trigger: 'other' })).toMatchObject({ cursor: undefined, waiting: [] });
  expect(after(arrived('mail'), accepted)).toMatchObject({ cursor: 'c1', waiting: [{ value: 'mail' }] });
});

test('the count outlives the history, a removal and a clock that goes back, and starts again the next day', () => {
  const sixty = Array.from({ length: 60 }, () => run(0, { outcome: 'Succeeded' })).flat();
  const agent = after(...sixty, { type: 'removed' }, accepted, admitted, { type: 'started', changes: 0, at: 0 });
  expect([agent.runs.length, agent.counts.runs]).toEqual([50, 61]);
  expect(after(...sixty, admitted, { type: 'started', changes: 0, at: 2 * DAY }).counts.runs).toBe(1);
});

test('a deleted Agent leaves none of its text in the record', () => {
  expect(JSON.stringify(after({ type: 'withdrawn' }))).not.toContain(definition.instructions);
});

test('a change too large for any context reaches a run alone, and cut', () => {
  const changes = changesForRun(after(arrived('é'.repeat(400_000), 'small')).waiting);
  const prompt = runPrompt(definition, changes, []);
  expect([changes.length, Math.floor(Buffer.byteLength(prompt) / 1024)]).toEqual([1, 64]);
  expect(prompt).toContain('"bytes":800002');
});
