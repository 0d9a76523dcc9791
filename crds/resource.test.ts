import { describe, expect, test } from '@jest/globals';
import { agentSchema, definitionDigest, definitionOf } from './agent.ts';
import { digestOf } from './digest.ts';
import { agent, agentYaml, harness, harnessYaml, holderYaml, skillText, wrongResources } from './examples.fixture.ts';
import { harnessSchema } from './harness.ts';
import { holderSchema } from './holder.ts';
import { parseInput } from './parse-input.ts';
import { readYaml } from './yaml-text.ts';

const schemas = { Harness: harnessSchema, Holder: holderSchema, Agent: agentSchema };
const digestWith = (spec: object, name?: string) =>
  definitionDigest(definitionOf(agentSchema.parse(agent(spec, name))));

test.each([
  ['Harness', harnessYaml],
  ['Holder', holderYaml],
  ['Agent', agentYaml],
])('a %s keeps all that its file says, with or without apiVersion, and parsing twice changes nothing', (kind, text) => {
  const document = readYaml(text.replace(/apiVersion.*/, ''), 'file.yaml');
  const parsed = document.parse(schemas[kind]);
  expect(parsed).toMatchObject(document.value as any);
  expect(schemas[kind].parse(parsed)).toEqual(parsed);
});

test.each(wrongResources)('%s is refused with the field and the fix', (_, resource, field, fix) => {
  const parse = () => parseInput(schemas[resource.kind], resource);
  expect(parse).toThrow(field);
  expect(parse).toThrow(fix);
});

test.each([
  [{ min_interval: '1h' }, 'spec.min_interval: is not a known key. Did you mean "minInterval"?'],
  [{ trigger: { on: 'mail.changes' } }, 'spec.trigger.on: is not a known key. Did you mean "feed"?'],
  [{ limits: { cost: 1 } }, 'The keys here are runsPerDay, tokensPerDay.'],
  [{ trigger: { at: '0 0 31 4 *' } }, 'spec.trigger.at: "0 0 31 4 *" never fires'],
  [{ trigger: { every: '53w' } }, 'spec.trigger.every: must be between 1s and 366d.'],
  [{ tools: null }, 'spec.tools: has no value'],
  [{ name: 'я'.repeat(33) }, 'spec.name: is longer than 64 bytes'],
])('an Agent with %j is told what to change', (spec, message) => {
  expect(() => parseInput(agentSchema, agent(spec))).toThrow(message);
});

describe("a definition's digest", () => {
  test('ignores the holder, the pause, the signature, and defaults that are written out', () => {
    const spec = { holder: 'bob', paused: true, signature: 'x', debounce: '2m', policy: { default: 'allow' } };
    expect(digestWith({ ...spec, name: 'digest' }, 'other-object')).toBe(digestWith({}));
  });

  test.each([
    { name: 'Other' },
    { instructions: 'Summarise. ' },
    { prompt: 'Go.' },
    { trigger: { every: '1h' } },
    { debounce: '1m' },
    { minInterval: '1m' },
    { runOnRequest: true },
    { skills: { triage: { 'SKILL.md': skillText } } },
    { tools: [] },
    { limits: { runsPerDay: 1 } },
    { policy: { default: 'ask' } },
  ])('covers %j', (spec) => {
    expect(digestWith(spec)).not.toBe(digestWith({}));
  });
});

// If this fails, a default changed or was added, which would void every signature and identity in use.
test('the digests of a minimal definition and runtime never change', () => {
  expect(digestWith({})).toBe('1d234ac773652f87dc4c679fbf5b2e135772f27b59fc81c41e4fc07b3a8db876');
  expect(digestOf(harnessSchema.parse(harness()).spec.runtime)).toBe(
    '0ca10af062b54b5bfdc4afddbebc3fc02f565a47b476258c96b54e58d28711d5',
  );
});

test('an Agent without instructions is valid as a mirror, but has no definition', () => {
  expect(() => digestWith({ instructions: undefined })).toThrow('spec.instructions: is missing');
});

test("an Agent's invalid skill is reported with its file and line", () => {
  const skills = { triage: { 'SKILL.md': '---\ndescription: d\nname: Triage\n---\n' } };
  expect(() => digestWith({ skills })).toThrow('spec.skills: triage/SKILL.md:3: name: must be lower-case words');
});

test('a definition over 1 MiB is refused', () => {
  const files = Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`${n}.md`, 'x'.repeat(250_000)]));
  expect(() => digestWith({ skills: { triage: { 'SKILL.md': skillText, ...files } } })).toThrow('larger than 1 MiB');
});
