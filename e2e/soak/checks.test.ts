// The checks must be able to fail: each change to a sound history is one that the product must never cause.
import { expect, test } from '@jest/globals';
import { checks } from './checks.ts';
import { Dice } from './dice.ts';
import { growthIn } from './usage.ts';

const marker = 'the-marker';

function soundHistory(): any {
  const runs = [
    { agent: 'timer', run: 't1', slot: { kind: 'timer', due: 1000 } },
    { agent: 'timer', run: 't2', slot: { kind: 'timer', due: 3000 } },
    { agent: 'feed', run: 'f1', slot: { kind: 'feed', seq: 0 } },
    { agent: 'thrifty', run: 'c1', slot: { kind: 'request', seq: 0 } },
  ];
  const ledger = [
    ...runs.flatMap((run) => ['Started', 'Succeeded'].map((phase) => ({ kind: 'run', ...run, phase }))),
    { kind: 'decision', tool: 'mail.send', run: 't1', allowed: true },
  ].map((entry, index) => ({ ...entry, seq: index + 1, hash: `hash-${index + 1}`, at: 5000 }));
  const asked = { at: 5000, holder: 'key', results: 1, wrote: true, marked: true };
  const counts = { admittedSlots: 2, skippedSlots: 1 };
  const schedule = { since: 1000, trigger: { kind: 'every', ms: 1000 } };
  const samples = ['main-0', 'holdfast-operator-a', 'holdfast-relay-a', 'model-a'].flatMap((pod) =>
    Array.from({ length: 90 }, (_, at) => ({ at, pod, container: pod, memoryBytes: 1e8, descriptors: 50, mounts: 30 })),
  );
  return {
    ...{ marker, runTimeoutMs: 1000, startedAt: 0, endedAt: 90, samples, incidents: [], mails: ['m1'] },
    modelRequests: [
      ...runs.map(({ agent, run }) => ({ ...asked, agent, run, changes: agent === 'feed' ? ['m1'] : [] })),
      { ...asked, agent: 'chat-0', run: '', changes: [] },
    ],
    toolCalls: [{ holder: 'key', tool: 'mail.send', run: 't1' }],
    holders: [
      {
        ...{ name: 'alice', key: 'key', ledger, ledgerProblems: [] },
        promised: { heads: [{ seq: 2, hash: 'hash-2' }], runs: ['f1'], uploads: { 'files/up': 'Up.' } },
        agents: [{ name: 'timer', schedule, record: { lastDue: 3000 }, ...counts }, { name: 'thrifty' }],
        files: {
          ...Object.fromEntries(runs.map(({ agent, run }) => [`agents/${agent}/runs/${run}.md`, run])),
          ...{ 'files/up': 'Up.', 'files/chat-0.md': `chat-0 ${marker}` },
        },
      },
    ],
    statuses: { 'alice-timer': { ...counts } },
    shipped: ledger.map(({ hash }) => hash),
    exposed: { 'the objects': '{}', 'the logs': 'Ready', 'the ledger sink': '{}' },
    volumes: { 'main-0': ['holdfast.1'] },
    restarts: { 'main-0': { counted: 1, injected: 1 } },
    idleMounts: { 'main-0': { before: 30, after: 30 } },
  };
}

const all = { ...checks, flat: growthIn };
type Damage = (history: any, holder: any) => unknown;
const leak = (kind: string, step: number) => (history: any) =>
  history.samples.forEach((sample: any) => (sample[kind] += sample.at * step));

const damages: Record<keyof typeof all, Record<string, Damage>> = {
  'no slot ran twice': {
    'started twice': (_, { ledger }) => (ledger[2].slot = ledger[0].slot),
    'unknown run': ({ modelRequests }) => modelRequests.push({ ...modelRequests[0], run: 'hidden' }),
    'sent its mail twice': ({ toolCalls }) => toolCalls.push(toolCalls[0]),
    'started during': (_, { ledger }) => ledger.splice(1, 1),
  },
  'every slot is accounted for': {
    'of 4 slots': (_, { agents }) => (agents[0].record.lastDue = 4000),
    'its ledger has 1': (_, { ledger }) => ledger.splice(2, 2),
    'other counts': ({ statuses }) => statuses['alice-timer'].skippedSlots++,
    'never saw it': ({ modelRequests }) => modelRequests.shift(),
  },
  'every change is consumed once': {
    'in 0 runs': (_, { ledger }) => (ledger[5].phase = 'Lost'),
    'in 2 runs': ({ modelRequests }) => (modelRequests[0].changes = ['m1']),
  },
  'no cap was passed': {
    '2 runs of thrifty': ({ modelRequests }) => modelRequests.push({ ...modelRequests[3], run: 'c2' }),
    'capped never ran': (_, { agents }) => agents.push({ name: 'capped' }),
  },
  'nothing stays Running': {
    'active run': ({ statuses }) => (statuses['alice-timer'].activeRun = {}),
    'never ended': (_, { ledger }) => ledger.splice(3, 1),
    outlived: (_, { ledger }) => (ledger[1].at += 60_000),
  },
  'every acknowledged write is there': {
    'files/up': (_, { files }) => (files['files/up'] = ''),
    'runs/t2.md': (_, { files }) => delete files['agents/timer/runs/t2.md'],
    'chat-0.md': (_, { files }) => (files['files/chat-0.md'] = 'chat-0'),
  },
  'every ledger entry is there': {
    'not verify': (_, { ledgerProblems }) => ledgerProblems.push({ kind: 'forked' }),
    gap: (_, { ledger }) => ledger.splice(6, 1),
    'head 2': (_, { ledger }) => (ledger[1].hash = 'another'),
    'requested run': (_, { promised }) => promised.runs.push('forgotten'),
    sink: ({ shipped }) => shipped.pop(),
    'more calls': ({ toolCalls }) => toolCalls.push({ holder: 'key', tool: 'mail.send', run: 't2' }),
  },
  'no marker leaked': {
    'in the logs': ({ exposed }) => (exposed['the logs'] += marker),
    'Nobody read': ({ exposed }) => delete exposed['the objects'],
    [marker]: ({ volumes }) => volumes['main-0'].push(marker),
    'found: nothing': ({ volumes }) => volumes['main-0'].pop(),
  },
  'nothing else broke': {
    'restarted 2': ({ restarts }) => restarts['main-0'].counted++,
    UnhandledRejection: ({ exposed }) => (exposed['the logs'] = '{"msg":"UnhandledRejection"}'),
    '31 at last': ({ idleMounts }) => idleMounts['main-0'].after++,
    'No chat': ({ modelRequests }) => modelRequests.pop(),
  },
  flat: {
    memoryBytes: leak('memoryBytes', 2e6),
    descriptors: leak('descriptors', 1),
    mounts: leak('mounts', 1),
    'long enough': ({ samples }) => (samples[50].container = 'restarted'),
  },
};

test.each(Object.entries(all))('"%s" passes a sound history, and finds each damage to it', (name, check) => {
  expect([...check(soundHistory())]).toEqual([]);
  for (const [words, damage] of Object.entries<Damage>(damages[name])) {
    const history = soundHistory();
    damage(history, history.holders[0]);
    expect([...check(history)].join('\n')).toContain(words);
  }
});

test('a seed repeats its choices, and another seed makes others', () => {
  const order = (seed: number) => new Dice(seed, 'lane').shuffle([...'abcdefghij']).join('');
  expect(order(1)).toBe(order(1));
  expect(order(1)).not.toBe(order(2));
  expect([...order(2)].sort().join('')).toBe('abcdefghij');
});

// The samples are numbered 0 to 89. The second replica leads from the first number given until the second.
test.each([
  ['takes over and holds what the last leader did', 60, 90, 4e7, 1e8, []],
  ['takes over and holds much more', 60, 90, 4e7, 2e8, ['holdfast-operator-b (leader)']],
  ['leads for a moment and keeps that memory', 55, 58, 4e7, 1e8, []],
  ['leaks and takes over at the end', 85, 90, 9e7, 1e8, ['holdfast-operator-b']],
  ['leaks and never leads', 90, 90, 9e7, 1e8, ['holdfast-operator-b']],
])('a standby that %s', (_, from, until, lateStandbyBytes, leaderBytes, growing) => {
  const history = soundHistory();
  for (const sample of history.samples.filter(({ pod }: any) => pod === 'holdfast-operator-a')) {
    const leading = sample.at >= from && sample.at < until;
    const memoryBytes = sample.at >= from ? leaderBytes : sample.at >= 60 ? lateStandbyBytes : 4e7;
    sample.leading = !leading;
    history.samples.push({ ...sample, pod: 'holdfast-operator-b', container: 'b', leading, memoryBytes });
  }
  expect([...growthIn(history)].map((problem) => problem.split(':')[0])).toEqual(growing);
});
