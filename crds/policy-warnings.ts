import { compileGlob } from './glob.ts';
import { quoted } from './input-error.ts';
import { type Policy, type Rule, judge } from './policy.ts';

const SHELL_OR_REGEX_SYNTAX = /(?<!\\)(\[[^[\]]+\]|\{[^{}]*,[^{}]*\})|^\^/;

/** Whether `rule` takes every call that a later one would. */
function shadowOf(rule: Rule): (later: Rule) => boolean {
  if (Object.keys(rule.args ?? {}).length > 0) return () => false;
  const { when = 'always', tool } = rule;
  // With stars alone, a glob that matches another's text matches all that the other does.
  const covers = /[?\\]/.test(tool) ? () => false : compileGlob(tool);
  return (later) => (when === 'always' || when === later.when) && (tool === later.tool || covers(later.tool));
}

function ruleWarnings(rules: Rule[]): string[] {
  const shadows = rules.map(shadowOf);
  return rules.flatMap((rule, index) => {
    const patterns = [rule.tool, ...Object.values(rule.args ?? {}).map(({ glob, notGlob }) => glob ?? notGlob ?? '')];
    const warnings = patterns
      .filter((pattern) => SHELL_OR_REGEX_SYNTAX.test(pattern))
      .map(
        (pattern) =>
          `rule ${quoted(rule.name)}: only * and ? are special in ${quoted(pattern)}; the rest is plain text.`,
      );
    const shadow = rules.find((_, earlier) => earlier < index && shadows[earlier]?.(rule));
    if (shadow)
      warnings.push(`rule ${quoted(rule.name)} never applies: ${quoted(shadow.name)} matches first. Move it up.`);
    return warnings;
  });
}

/** What is valid, but probably not what the author meant. `feed` is the agent's trigger, if it has one. */
export function policyWarnings(policy: Policy, feed?: string): string[] {
  const warnings = ruleWarnings(policy.rules);
  if (feed && judge([{ authority: 'agent', policy }], { tool: feed, args: {}, unattended: true }).verdict !== 'allow') {
    warnings.push(`the policy does not allow ${feed}, so the feed would never be polled. Add a rule that allows it.`);
  }
  return warnings;
}
