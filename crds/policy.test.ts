import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { mailPolicyYaml } from './examples.fixture.ts';
import { alwaysDenied, judge, policyDigest, policySchema } from './policy.ts';
import { policyWarnings } from './policy-warnings.ts';
import { readYaml } from './yaml-text.ts';

const read = (text: string) => readYaml(text, 'policy.yaml').parse(policySchema);
const ruling = (policy: any, tool: string, args: unknown, unattended = false) => {
  const { verdict, rule } = judge([{ authority: 'agent', policy }], { tool, args, unattended });
  return `${verdict} ${rule}`;
};
const named = (rules: object[]) => rules.map((rule, index) => ({ name: `r${index}`, tool: '*', ...rule }));
const policyOf = (fallback: string, ...rules: object[]) =>
  policySchema.parse({ default: fallback, rules: named(rules) });

describe('rules', () => {
  const mail = read(mailPolicyYaml);

  test('the first match wins, and a rule without `when` always applies', () => {
    expect(ruling(mail, 'mail.send', { to: 'eve@evil.org' }, true)).toBe('deny no-outside-mail');
    expect(ruling(mail, 'mail.send', { to: 'eve@evil.org' })).toBe('deny no-outside-mail');
    expect(ruling(mail, 'mail.send', { to: ['bob@example.com'] }, true)).toBe('ask confirm-sends');
    expect(ruling(mail, 'mail.send', { to: 'bob@example.com' })).toBe('allow null');
    expect(ruling(mail, 'mail.read', {}, true)).toBe('allow null');
  });

  test.each([
    [['bob@example.com', 'eve@evil.org']],
    [[]],
    [[['bob@example.com']]],
    [undefined],
    [null],
    [7],
    [{ 0: 'a' }],
  ])('%j does not slip past a deny, nor through an allow', (to) => {
    expect(ruling(mail, 'mail.send', { to })).toBe('deny no-outside-mail');
    expect(ruling(policyOf('ask', { args: { '/to': { glob: '*@example.com' } }, verdict: 'allow' }), 't', { to })).toBe(
      'ask null',
    );
  });

  test('a doubtful match of an ask does not hide a later deny', () => {
    const policy = policyOf('allow', { args: { '/n': { equals: 1 } }, verdict: 'ask' }, { verdict: 'deny' });
    expect([{ n: 1 }, { n: '1' }, {}].map((args) => ruling(policy, 't', args))).toEqual([
      'ask r0',
      'deny r1',
      'deny r1',
    ]);
  });

  test('every condition must hold', () => {
    const policy = policyOf('allow', { args: { '/a': { equals: true }, '/b': { equals: 'x' } }, verdict: 'deny' });
    expect([{ a: true, b: 'x' }, { a: false }].map((args) => ruling(policy, 't', args))).toEqual([
      'deny r0',
      'allow null',
    ]);
  });

  test('pointers reach nested values, and nothing that the call did not send', () => {
    const allows = (pointer: string, args: unknown) =>
      ruling(policyOf('deny', { args: { [pointer]: { equals: 1 } }, verdict: 'allow' }), 't', args) === 'allow r0';
    expect(allows('/a~1b/1/c~0', { 'a/b': [{}, { 'c~': 1 }] })).toBe(true);
    expect(allows('/a/length', { a: ['x'] })).toBe(false);
    expect(allows('/constructor/length', {})).toBe(false);
  });
});

test('the strictest tier decides, and is named with its digest', () => {
  const [harness, holder] = [policyOf('ask'), policyOf('allow', { tool: 'bash', verdict: 'deny' })];
  const tiers = [
    { authority: 'harness', policy: harness },
    { authority: 'holder', policy: holder },
    { authority: 'agent', policy: policyOf('allow', { verdict: 'allow' }) },
  ] as const;
  const of = (tool: string) => judge(tiers, { tool, args: {}, unattended: true });
  expect(of('bash')).toEqual({ verdict: 'deny', rule: 'r0', authority: 'holder', policyDigest: policyDigest(holder) });
  expect(of('read')).toEqual({ verdict: 'ask', rule: null, authority: 'harness', policyDigest: policyDigest(harness) });
  expect(policyDigest(harness)).not.toBe(policyDigest(holder));
  expect([alwaysDenied(tiers, 'bash', true), alwaysDenied(tiers, 'read', true)]).toEqual([true, false]);
});

describe('for any policy', () => {
  const strictness = (tiers: any[], call: any) => ['allow', 'ask', 'deny'].indexOf(judge(tiers, call).verdict);
  const verdict = fc.constantFrom('allow', 'ask', 'deny');
  const word = fc.constantFrom('a', 'ab', 'b');
  const pattern = fc.constantFrom('a*', '*b', '?', '*');
  const condition = fc.oneof(
    fc.record({ equals: word }),
    fc.record({ glob: pattern }),
    fc.record({ notGlob: pattern }),
  );
  const rule = fc.record({
    tool: pattern,
    when: fc.constantFrom(undefined, 'attended', 'unattended'),
    args: fc.dictionary(fc.constantFrom('/x', '/y'), condition, { maxKeys: 2 }),
    verdict,
  });
  const tier = (authority: string) =>
    fc
      .tuple(verdict, fc.array(rule, { maxLength: 5 }))
      .map(([fallback, rules]) => ({ authority, policy: policyOf(fallback, ...rules) }));
  const call = fc.record({ tool: word, unattended: fc.boolean(), args: fc.record({ x: word, y: word }) });
  const holds = (property: fc.IProperty<any>) => fc.assert(property, { seed: 6, numRuns: 1000 });
  const withX = (base: any, x: unknown) => ({ ...base, args: { ...base.args, x } });

  test("adding a holder's or an agent's rules never loosens a verdict", async () => {
    await holds(
      fc.property(tier('harness'), tier('holder'), tier('agent'), call, (a, b, c, made) => {
        return (
          strictness([a], made) <= strictness([a, b], made) && strictness([a, b], made) <= strictness([a, b, c], made)
        );
      }),
    );
  });

  test('a list is judged at least as strictly as each of its items', async () => {
    await holds(
      fc.property(tier('agent'), call, fc.array(word, { minLength: 1 }), (one, made, items) =>
        items.every((item) => strictness([one], withX(made, items)) >= strictness([one], withX(made, item))),
      ),
    );
  });

  test('a missing value or another type is judged at least as strictly as any text in its place', async () => {
    const odd = fc.constantFrom(undefined, null, 1, true, {}, [], [['a']], ['a', 1]);
    await holds(
      fc.property(
        tier('agent'),
        call,
        odd,
        (one, made, x) => strictness([one], withX(made, x)) >= strictness([one], made),
      ),
    );
  });

  test('a hidden tool is one that is denied whatever its arguments', async () => {
    await holds(
      fc.property(
        tier('agent'),
        call,
        (one: any, made) => !alwaysDenied([one], made.tool, made.unattended) || strictness([one], made) === 2,
      ),
    );
  });
});

test.each([
  [
    'rules:\n  - {name: a, tool: x, verdit: deny}',
    'policy.yaml:2: rules[0].verdit: is not a known key. Did you mean "verdict"?',
  ],
  ['default: block', 'policy.yaml:1: default: must be allow, ask or deny, not "block".'],
  [
    'rules:\n  - name: a\n    tool: *.send\n    verdict: deny',
    'policy.yaml:3: YAML gives a leading * a meaning of its own. Put the value in quotes: "*.send".',
  ],
  ['rules: [{name: a, tool: mcp__mail__send, verdict: deny}]', 'Write it as <server>.<call>'],
  ['rules: [{name: a, tool: x, verdict: deny, args: {/c: {equals: NO}}}]', 'YAML readers disagree about NO'],
  ['rules: [{name: a, tool: x, verdict: deny, args: {/c: {}}}]', 'exactly one of equals, glob and notGlob'],
  [
    'rules:\n- {name: a, tool: x, verdict: deny}\n- {name: a, tool: y, verdict: ask}',
    'policy.yaml:3: rules[1]: repeats "a"',
  ],
  ['redact: ["(?=a)b"]', 'Use RE2 syntax'],
  ['redact: ["a*"]', 'matches empty text'],
])('%j is refused with its line and fix', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test('a rule that cannot apply, or that expects more of globs, is warned about', () => {
  const policy = policyOf(
    'allow',
    { tool: 'mail.*', verdict: 'allow' },
    { tool: 'mail.{send,draft}', verdict: 'deny' },
  );
  expect(policyWarnings(policy)).toEqual([
    expect.stringContaining('only * and ?'),
    expect.stringContaining('never applies'),
  ]);
  expect(policyWarnings(read(mailPolicyYaml))).toEqual([]);
});

test("a policy that stops the agent's own feed is warned about", () => {
  expect(policyWarnings(policyOf('ask'), 'mail.changes')).toEqual([expect.stringContaining('never be polled')]);
  expect(policyWarnings(policyOf('ask', { tool: 'mail.changes', verdict: 'allow' }), 'mail.changes')).toEqual([]);
});
