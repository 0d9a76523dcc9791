import { compileGlob } from './glob.ts';
import { quoted } from './input-error.ts';
import type { Policy, Rule } from './policy.ts';

const SHELL_OR_REGEX_SYNTAX = /(?<!\\)(\[[^[\]]+\]|\{[^{}]*,[^{}]*\})|^\^/;

/** Whether `rule` takes every call that a later one would. */
function shadowOf(rule: Rule): (later: Rule) => boolean {
  if (Object.keys(rule.args ?? {}).length > 0) return () => false;
  const { when = 'always', tool } = rule;
  // With stars alone, a glob that matches another's text matches all that the other does.
  const covers = /[?\\]/.test(tool) ? () => false : compileGlob(tool);
  return (later) => (when === 'always' || when === later.when) && (tool === later.tool || covers(later.tool));
}

/** What is valid, but probably not what the author meant. */
export function policyWarnings({ rules }: Policy): string[] {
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
