import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { definitionSchema } from './agent.ts';
import { parseAgentFolder, renderAgentFolder } from './agent-folder.ts';
import { skillText } from './examples.fixture.ts';
import { awkwardText } from './text.fixture.ts';

const parse = (settings: string, others = {}) =>
  parseAgentFolder('Inbox triage', { 'agent.md': 'Triage.', 'agent.yaml': settings, ...others });

const clean = `prompt: |
  Trie le courrier arrivé.
  日本語も。
trigger:
  on: mail.changes
debounce: 1h30m
min_interval: 2h
paused: true
run_on_request: true
tools: [mail]
limits:
  runs_per_day: 48
  tokens_per_day: 1000
policy:
  default: ask
`;

test("agent.yaml becomes an Agent's fields", () => {
  expect(parse(clean)).toEqual({
    definition: {
      name: 'Inbox triage',
      instructions: 'Triage.',
      prompt: 'Trie le courrier arrivé.\n日本語も。\n',
      trigger: { feed: 'mail.changes' },
      debounce: '1h30m',
      minInterval: '2h',
      runOnRequest: true,
      skills: {},
      tools: ['mail'],
      limits: { runsPerDay: 48, tokensPerDay: 1000 },
      policy: { default: 'ask', rules: [], redact: [] },
    },
    paused: true,
    warnings: [],
  });
});

describe('as people save and type it', () => {
  test.each([
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['a byte-order mark', `\uFEFF${clean}`],
    ['trailing spaces', clean.replaceAll('\n', ' \t\n')],
    ['no final newline', clean.trimEnd()],
    ['comments and a leading ---', `# Mine\n---\n${clean.replace('2h', '2h # quiet')}`],
    ['a quoted "on"', clean.replace(' on:', ' "on":')],
    ['2H and 1h 30m', clean.replace('2h', '2H').replace('1h30m', '1h 30m')],
    ['yes and On', clean.replace('true', 'yes').replace('true', 'On')],
  ])('%s changes nothing', (_, saved) => {
    expect(parse(saved)).toEqual(parse(clean));
  });

  test.each([
    ['at: 0  17 * *\tfri', { at: '0 17 * * FRI' }],
    ['at: 0 9 * january monday–wednesday, Friday', { at: '0 9 * JAN MON-WED,FRI' }],
    ['{at: "@daily", time_zone: utc}', { at: '@daily', timeZone: 'UTC' }],
    ['{at: "@daily", time_zone: AMERICA/new_york}', { at: '@daily', timeZone: 'America/New_York' }],
    ['{at: "@daily", time_zone: asia/kolkata}', { at: '@daily', timeZone: 'Asia/Kolkata' }],
    ['at: "@Daily"', { at: '@daily' }],
    ['at: "@every 1h30m"', { every: '1h30m' }],
    ['at: CRON_TZ=Europe/Berlin 0 9 * * *', { at: '0 9 * * *', timeZone: 'Europe/Berlin' }],
    ['{at: "@daily", time_zone: Asia/Tokyo}', { at: '@daily', timeZone: 'Asia/Tokyo' }],
    ['{every: "", at: "", on: web_search.changes}', { feed: 'web_search.changes' }],
    ['{}', undefined],
    ['# none yet', undefined],
  ])('the trigger %s is understood', (trigger, expected) => {
    expect(parse(`trigger:\n  ${trigger}`).definition.trigger).toEqual(expected);
  });

  test('a prompt that a # cuts short is warned about, and a comment is not', () => {
    expect(parse('\nprompt: Post to #general').warnings).toEqual([
      expect.stringContaining('agent.yaml:2: prompt ends'),
    ]);
    for (const text of ['Post # daily', '"Post to #general"']) expect(parse(`prompt: ${text}`).warnings).toEqual([]);
  });

  test('an empty or absent agent.yaml gives an agent that runs on request', () => {
    expect(parse('').definition.trigger).toBeUndefined();
    expect(parseAgentFolder('Inbox triage', { 'agent.md': 'Triage.' })).toEqual(parse('# nothing\n'));
  });

  test('clutter and history are passed over, and anything else that is left out is named', () => {
    const clutter = {
      '.DS_Store': '',
      '.git/config': '',
      '.privasys-agent': '',
      'runs/a.md': '',
      state: '',
      '.agents/skills/.gitkeep': '',
    };
    expect(parse(clean, { ...clutter, '.agents/skills/gone/.DS_Store': '' })).toEqual(parse(clean));
    expect(parse('debounce:', { 'skills/a/SKILL.md': skillText }).warnings).toEqual([
      'agent.yaml:1: debounce is blank, and counts as not set.',
      'skills/a/SKILL.md is no part of the agent, and is left out. Skills go in .agents/skills/.',
    ]);
  });
});

describe('what is ambiguous gets file, line and fix', () => {
  test.each([
    [
      'trigger:\n  at: */5 * * * *',
      'agent.yaml:2: YAML gives a leading * a meaning of its own. Put the value in quotes: "*/5 * * * *".',
    ],
    ['trigger:\n  at: * * * * *', 'Put the value in quotes: "* * * * *".'],
    ['trigger: {at: @daily}', 'Put the value in quotes: "@daily".'],
    ['trigger:\n  every: 30', 'agent.yaml:2: trigger.every: 30 has no unit. Write 30s, 30m or 30h.'],
    ['trigger:\n  every: 0', 'agent.yaml:2: trigger.every: must be between 1s and 366d.'],
    ['trigger:\n  every: 2 months', 'agent.yaml:2: trigger.every: is not a duration'],
    ['trigger:\n  evry: 2h', 'agent.yaml:2: trigger.evry: is not a known key. Did you mean "every"?'],
    ['trigger:\n  feed: a.b', 'Did you mean "on"?'],
    ['\nminInterval: 2h', 'agent.yaml:2: minInterval: is not a known key. Did you mean "min_interval"?'],
    ['trigger:\nevery: 2h', 'agent.yaml:2: every: is not a known key. It belongs under "trigger".'],
    ['trigger:\n  every: 2h\n  on: a.b', 'agent.yaml:3: trigger.on: is a second trigger beside "every". Keep one'],
    ['trigger:\n  at: 0 0 17 * * FRI', 'agent.yaml:2: trigger.at: "0 0 17 * * FRI" has six fields'],
    ['trigger:\n  at: 17:30', 'agent.yaml:2: trigger.at: is not a five-field cron schedule'],
    ['trigger:\n  at: 0 0 30 2 *', 'agent.yaml:2: trigger.at: "0 0 30 2 *" never fires'],
    ['trigger:\n  every: 1h\n  time_zone: UTC', 'agent.yaml:3: trigger.time_zone: applies only to "at"'],
    ['trigger: hourly', 'agent.yaml:1: trigger: must hold every, at or on'],
    ['debounce: -1m', 'agent.yaml:1: debounce: is not a duration'],
    ['paused: "true"', 'agent.yaml:1: paused: must be true or false, without quotes.'],
    [
      'trigger:\n  at: “0 17 * * FRI”',
      'agent.yaml:2: typographic quotes would be part of the value. Write "0 17 * * FRI".',
    ],
    ['policy: {rules: [{name: a, tool: “mail.*”, verdict: deny}]}', 'Write "mail.*".'],
    ['policy: {redact: [‘secret’]}', 'Write "secret".'],
    ['policy: {default: Deny}', 'must be allow, ask or deny, not "Deny".'],
    ['trigger: {at: 0 9,17 * * *}', 'agent.yaml:1: between braces, a comma ends a value'],
    ['limits:\n  tokens_per_day: 500.000', 'agent.yaml:2: 500.000 could be 500 or 500000'],
    ['prompt: "Read C:\\Users"', 'in single quotes'],
    ['tools:', 'agent.yaml:1: tools: has no value'],
    ['tools: mail', 'agent.yaml:1: tools: must be a list'],
    ['just words', 'agent.yaml:1: must be a mapping'],
  ])('%j', (settings, message) => {
    expect(() => parse(settings)).toThrow(message);
  });

  test.each([
    [{}, 'agent.md: is missing'],
    [{ 'agent.md': '\uFEFF \n' }, 'agent.md: is blank'],
    [{ 'agent.md': 'a\0' }, 'agent.md: holds binary data'],
    [{ 'agent.md': 'a', 'agent.yml': '' }, 'agent.yml: would not be read. Rename it to agent.yaml.'],
    [{ 'agent.md': 'a', '.agents/skills/a.md': skillText }, 'Move it to .agents/skills/<name>/SKILL.md'],
    [{ 'agent.md': 'a', '.agents/skills/a/skill.md': skillText }, '.agents/skills/a/SKILL.md: is missing'],
    [{ 'agent.md': 'a', '.agents/skills/../SKILL.md': skillText }, 'must be lower-case words'],
  ])('%j', (files, message) => {
    expect(() => parseAgentFolder('a', files)).toThrow(message);
  });
});

test('definition → folder → definition loses nothing', async () => {
  const filled = awkwardText.filter((text) => text.trim() !== '');
  const fields = fc.record(
    {
      instructions: filled,
      prompt: filled,
      trigger: fc.constantFrom(
        { every: '1.5h' },
        { at: '*/5 * * * *', timeZone: 'UTC' },
        { at: '0 9 * * fri' },
        { feed: 'a.b' },
      ),
      debounce: fc.constantFrom('0', '2m'),
      minInterval: fc.constantFrom('0s', '10m'),
      tools: fc.constantFrom([], ['on']),
      limits: fc.constantFrom({}, { tokensPerDay: 5 }),
      skills: awkwardText.map((text) => ({ triage: { 'SKILL.md': `\uFEFF${skillText}${text}`, 'a/.b': text } })),
      policy: awkwardText.map((equals) => ({
        rules: [{ name: 'y', tool: '*', args: { '/a': { equals } }, verdict: 'ask' }],
      })),
    },
    { requiredKeys: ['instructions'] },
  );
  const property = fc.property(fields, fc.boolean(), (chosen, paused) => {
    const definition = definitionSchema.parse({ name: 'Résumé 日本', ...chosen });
    expect(parseAgentFolder(definition.name, renderAgentFolder(definition, paused))).toEqual({
      definition,
      paused,
      warnings: [],
    });
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
});
