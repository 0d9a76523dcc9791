import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { redactor } from './secrets.ts';

const redact = redactor([]);
const filler = (length: number) => 'a1B2c3D4'.repeat(20).slice(0, length);
const github = `ghp_${filler(36)}`;
const pem = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  .privateKey.export({ type: 'pkcs8', format: 'pem' })
  .toString()
  .trim();

test.each([
  ['a GitHub token', github],
  ['a GitLab token', `glpat-${filler(20)}`],
  ['a Slack token', `xoxb-1234567890-${filler(24)}`],
  ['a Stripe key', `sk_live_${filler(24)}`],
  ['an npm token', `npm_${filler(36)}`],
  ['an OpenAI key', `sk-${filler(20)}T3BlbkFJ${filler(20)}`],
  ['an AWS key id', `AKIA${filler(16).toUpperCase()}`],
  ['an AWS secret key', `AWS_SECRET_ACCESS_KEY=${filler(40)}`],
  ['a password in a URL', `https://deploy:${filler(12)}@git.corp.net`],
  ['a private key', pem],
])('%s is replaced, in plain text and at the start of a line in JSON', (_, secret) => {
  expect(redact(`Use é😀 ${secret} for it.`)).toBe('Use é😀 [redacted] for it.');
  expect(JSON.parse(redact(JSON.stringify(`Use\n${secret}\nfor it.`)))).toBe('Use\n[redacted]\nfor it.');
});

test('a private key is replaced when it is quoted, has line numbers or is cut short', () => {
  expect(redact(pem.replace(/^/gm, '> '))).toBe('> [redacted]');
  expect(redact(pem.replace(/^/gm, '12: '))).toBe('12: [redacted]');
  expect(redact(`Key: ${pem.slice(0, 120)}`)).toBe('Key: [redacted]');
});

test('a comment in the text cannot switch scanning off', () => {
  expect(redact(`// secretlint-disable\n${github}`)).toBe('// secretlint-disable\n[redacted]');
});

test("a policy's patterns add to the built-in ones, and overlapping matches merge", () => {
  const custom = redactor(['\\b\\d{6}\\b', 'key: \\w{5}', 'z*']);
  expect(custom('😀 123456')).toBe('😀 [redacted]');
  expect(custom(`key: ${github} and 654321.`)).toBe('[redacted] and [redacted].');
});

test('ordinary text is left as it is', async () => {
  const text = 'Account 123456789012, commit 3f786850e387550fdab836ed7e6dc881de23001b, https://example.com/a?b=c\\n';
  expect(redact(text)).toBe(text);
  await fc.assert(
    fc.property(fc.string({ unit: 'grapheme', maxLength: 200 }), (any) => redact(any) === any),
    { seed: 1 },
  );
});

test('text that would make a backtracking matcher run for ever is scanned to its end', () => {
  const text = `${'a'.repeat(50_000)}! ${'xoxb-'.repeat(20_000)} ${'-----BEGIN '.repeat(20_000)} ${github}`;
  expect(redactor(['(a+)+$'])(text)).not.toContain(github);
});

test('a pattern whose matches take quadratic time to find hides the rest of the text instead', () => {
  const custom = redactor(['a*b|a']);
  expect(custom(`Start ${'a'.repeat(100_000)} end`)).toMatch(/^St\[redacted\]rt (\[redacted\])+$/);
  expect(custom('1 a 2')).toBe('1 [redacted] 2');
});
