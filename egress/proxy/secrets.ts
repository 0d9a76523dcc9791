import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import { RE2JS } from 're2js';

const mark = '[redacted]';
/** No built-in format is shorter, and most strings of a structured result are. */
const shortestSecret = 16;
const microsecondsPerCharacter = 2;
const spareMicroseconds = 250_000;

type Range = readonly [start: number, end: number];

interface Finding {
  message: { id: string; data?: Record<string, string> };
  range: Range;
}

/** The part of secretlint's rule interface that its scanners use. Its own runner is asynchronous and indexes lines. */
interface Scanner {
  meta: { id: string };
  create(
    context: { createTranslator(): (id: string, data: unknown) => unknown; report(finding: Finding): void },
    options: object,
  ): { file(source: { content: string }): void };
}

// Not the preset's filter, which would let a comment in a mail switch scanning off.
const scanners = (rules as unknown as Scanner[]).filter(({ meta }) => !meta.id.endsWith('-filter-comments'));

/** Replaces private keys, well-known token formats and matches of the RE2 `extraPatterns`. */
export function redactor(extraPatterns: readonly string[]): (text: string) => string {
  const patterns = extraPatterns.map((pattern) => searcher(RE2JS.compile(pattern)));
  return (text) => {
    const builtIn = text.length < shortestSecret ? [] : [...privateKeys(text), ...tokens(text)];
    return blank(text, [...builtIn, ...patterns.flatMap((search) => search(text))]);
  };
}

/**
 * One RE2 search is linear, but finding every match of a pattern like `a*b|a` is quadratic. So a pattern earns
 * processor time by the character, and when it has none left the rest of the text counts as a match.
 */
function searcher(pattern: RE2JS): (text: string) => Range[] {
  let credit = spareMicroseconds;
  return (text) => {
    const matcher = pattern.matcher(text);
    const ranges: Range[] = [];
    let deadline: number | undefined;
    while (matcher.find()) {
      if (matcher.end() > matcher.start()) ranges.push([matcher.start(), matcher.end()]);
      const now = process.threadCpuUsage().user;
      deadline ??= now + Math.max(credit, 0) + text.length * microsecondsPerCharacter;
      credit = Math.min(deadline - now, spareMicroseconds);
      if (credit < 0) return [...ranges, [matcher.start(), text.length]];
    }
    return ranges;
  };
}

function tokens(text: string): Range[] {
  // In JSON text a line starts after `\n`, whose letter would hide the start of a token.
  const source = { content: text.replace(/\\[nrt]/g, '  ') };
  const ranges: Range[] = [];
  const context = {
    createTranslator: () => (id: string, data: unknown) => ({ id, data }),
    report({ message: { id, data }, range }: Finding) {
      if (id === 'AWSAccountID') return;
      // This rule's range starts at the variable's name and ends in the middle of the key.
      const key = id === 'AWSSecretAccessKey' ? data?.KEY : undefined;
      ranges.push(key ? [range[0], source.content.indexOf(key, range[0]) + key.length] : range);
    },
  };
  for (const scanner of scanners) scanner.create(context, { enableIDScanRule: true }).file(source);
  return ranges;
}

/** secretlint knows only whole, well-formed keys. One that is quoted in a reply or cut short is as secret. */
function privateKeys(text: string): Range[] {
  const ranges: Range[] = [];
  let start: number | undefined;
  for (const match of text.matchAll(/-----(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----/g)) {
    if (match[1] === 'BEGIN') start ??= match.index;
    else if (start !== undefined) {
      ranges.push([start, match.index + match[0].length]);
      start = undefined;
    }
  }
  if (start !== undefined) ranges.push([start, Math.min(text.length, start + 16_384)]);
  return ranges;
}

function blank(text: string, ranges: Range[]): string {
  let rewritten = '';
  let copied = 0;
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    if (start >= copied) rewritten += text.slice(copied, start) + mark;
    copied = Math.max(copied, end);
  }
  return rewritten + text.slice(copied);
}
