import { RE2JS } from 're2js';
import * as z from 'zod';
import { digestOf } from './digest.ts';
import { mapOf, passes, patterned, text, unique } from './fields.ts';
import { compileGlob } from './glob.ts';
import { InputError } from './input-error.ts';

const verdictSchema = z.enum(['allow', 'ask', 'deny']);
export type Verdict = z.infer<typeof verdictSchema>;

export type Authority = 'harness' | 'holder' | 'agent';

const globSchema = text(256);

const conditionSchema = z
  .strictObject({
    equals: z
      .union([text(1024), z.number(), z.boolean()], 'must be text, a number, true or false.')
      .optional()
      .describe('The value is exactly this text, number or boolean.'),
    glob: globSchema.optional().describe('The value is text that matches.'),
    notGlob: globSchema.optional().describe('The value is text that does not match.'),
  })
  .refine(
    (condition) => Object.values(condition).filter((value) => value !== undefined).length === 1,
    'needs exactly one of equals, glob and notGlob.',
  )
  .meta({ minProperties: 1, maxProperties: 1 });
type Condition = z.infer<typeof conditionSchema>;

const pointerSchema = patterned(
  /^(\/([^/~]|~[01])*)+$/,
  256,
  'must be a JSON Pointer. Start it with a slash, as in /to or /message/subject.',
);

const ruleSchema = z.strictObject({
  name: text(128).min(1).describe('Named in the ledger, and to the model when it is refused.'),
  tool: globSchema
    .min(1)
    .refine((tool) => !tool.startsWith('mcp__'), "is the model's name for the tool. Write it as <server>.<call>.")
    .describe("A glob over `<server>.<call>`, or over a built-in's bare name."),
  when: z.enum(['always', 'attended', 'unattended']).optional().describe('Chat is attended; runs are not.'),
  args: mapOf(pointerSchema, conditionSchema, 16)
    .optional()
    .describe('Conditions on the arguments, by JSON Pointer. All must hold.'),
  verdict: verdictSchema.describe('What happens to a call that matches.'),
});
export type Rule = z.infer<typeof ruleSchema>;

function checkRedaction(pattern: string): void {
  let matchesNothing;
  try {
    matchesNothing = RE2JS.compile(pattern).matches('');
  } catch (error) {
    throw new InputError((error as Error).message, { fix: 'Use RE2 syntax: no look-around or back-references.' });
  }
  if (matchesNothing) throw new InputError('matches empty text', { fix: 'Use + in place of *.' });
}

export const policySchema = z.strictObject({
  default: verdictSchema.default('allow').describe('The verdict when no rule matches.'),
  rules: z
    .array(ruleSchema)
    .max(1000)
    .superRefine(unique((rule) => rule.name))
    .default([])
    .describe('In order: the first match wins.'),
  redact: z
    .array(text(256).superRefine(passes(checkRedaction)))
    .max(32)
    .default([])
    .describe('RE2 patterns to remove from tool results, besides the built-in ones for keys and tokens.'),
});
export type Policy = z.infer<typeof policySchema>;

export interface Tier {
  authority: Authority;
  policy: Policy;
}

export interface Call {
  tool: string;
  args: unknown;
  unattended: boolean;
}

export interface Judgement {
  verdict: Verdict;
  /** Null when the policy's default decided. */
  rule: string | null;
  authority: Authority;
  policyDigest: string;
}

/** `maybe` is a missing value, one of another type, or a list that matches in part. */
type Match = 'yes' | 'no' | 'maybe';
type Ruling = Pick<Judgement, 'verdict' | 'rule'>;

interface CompiledRule extends Ruling {
  covers(tool: string, unattended: boolean): boolean;
  conditions: ((args: unknown) => Match)[];
}

const STRICTNESS = { allow: 0, ask: 1, deny: 2 };
const stricter = (a: Ruling, b: Ruling) => STRICTNESS[a.verdict] > STRICTNESS[b.verdict];

function valueAt(args: unknown, keys: string[]): unknown {
  let value = args;
  for (const key of keys) {
    if (typeof value !== 'object' || value === null || !Object.prototype.propertyIsEnumerable.call(value, key)) return;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}

function compileTest({ equals, glob, notGlob }: Condition): (value: unknown) => Match {
  const pattern = glob ?? notGlob;
  if (pattern === undefined) {
    return (value) => (typeof value !== typeof equals ? 'maybe' : value === equals ? 'yes' : 'no');
  }
  const matches = compileGlob(pattern);
  return (value) => (typeof value !== 'string' ? 'maybe' : matches(value) === (glob !== undefined) ? 'yes' : 'no');
}

function compileCondition([pointer, condition]: [string, Condition]): (args: unknown) => Match {
  const keys = pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const test = compileTest(condition);
  return (args) => {
    const value = valueAt(args, keys);
    if (!Array.isArray(value)) return test(value);
    const first = test(value[0]);
    return value.every((item) => test(item) === first) ? first : 'maybe';
  };
}

function compileRule({ name, tool, when = 'always', args = {}, verdict }: Rule): CompiledRule {
  const matchesTool = compileGlob(tool);
  return {
    rule: name,
    verdict,
    covers: (called, unattended) =>
      (when === 'always' || unattended === (when === 'unattended')) && matchesTool(called),
    conditions: Object.entries(args).map(compileCondition),
  };
}

/** Keyed by object: a policy is replaced, never edited in place. */
const compiled = new WeakMap<Policy, { rules: CompiledRule[]; digest: string }>();

function compile(policy: Policy) {
  let entry = compiled.get(policy);
  if (!entry) compiled.set(policy, (entry = { rules: policy.rules.map(compileRule), digest: digestOf(policy) }));
  return entry;
}

export function policyDigest(policy: Policy): string {
  return compile(policy).digest;
}

/** A rule that may match is held against whatever would decide without it, and the stricter of the two wins. */
function rulingOf(policy: Policy, { tool, args, unattended }: Call): Ruling {
  let decided: Ruling = { verdict: policy.default, rule: null };
  let possible: Ruling | undefined;
  for (const rule of compile(policy).rules) {
    if (!rule.covers(tool, unattended)) continue;
    const matches = rule.conditions.map((condition) => condition(args));
    if (matches.includes('no')) continue;
    if (!matches.includes('maybe')) {
      decided = rule;
      break;
    }
    if (rule.verdict !== 'allow' && (!possible || stricter(rule, possible))) possible = rule;
  }
  return possible && !stricter(decided, possible) ? possible : decided;
}

/** The strictest verdict of all tiers. Among equals, a rule is named before a default, then the earlier tier. */
export function judge(tiers: readonly Tier[], call: Call): Judgement {
  const judgements = tiers.map(({ authority, policy }): Judgement => {
    const { verdict, rule } = rulingOf(policy, call);
    return { verdict, rule, authority, policyDigest: policyDigest(policy) };
  });
  return judgements.reduce((best, next) =>
    stricter(next, best) || (next.verdict === best.verdict && best.rule === null && next.rule !== null) ? next : best,
  );
}

/** Whether no arguments could get the tool allowed or asked about, so that the model need not be shown it. */
export function alwaysDenied(tiers: readonly Tier[], tool: string, unattended: boolean): boolean {
  return tiers.some(({ policy }) => {
    const decisive = compile(policy).rules.find(
      (rule) => rule.covers(tool, unattended) && (rule.verdict !== 'deny' || rule.conditions.length === 0),
    );
    return (decisive?.verdict ?? policy.default) === 'deny';
  });
}
