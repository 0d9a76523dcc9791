import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const parts = ['crds', 'egress', 'gateway', 'runtime-image', 'operator', 'cli', 'e2e'];
const tests = ['**/*.test.ts', '**/*.fixture.ts'];

const kubernetes = { group: ['@kubernetes/*'], message: 'Nothing in a harness pod imports Kubernetes code.' };
const dsh = { group: ['@deepseek-ai/*'], message: 'Only runtime-image imports dsh.' };
const effects = { regex: '^node:(fs|net|https?|tls|child_process|os|timers|process)', message: 'crds is pure.' };

// Tests have no types, so the rule against floating promises does not see these.
const droppedChecks = [
  "[callee.object.name='fc'][callee.property.name='assert']",
  '[callee.object.property.name=/^(rejects|resolves)$/]',
  '[callee.object.object.property.name=/^(rejects|resolves)$/]',
].map((call) => ({ selector: `ExpressionStatement > CallExpression${call}`, message: 'Await it, or it cannot fail.' }));

/** `allowed` names whole parts, or `gateway/api` for the gateway's wire contract alone. */
function boundary(part, allowed, ...packages) {
  const patterns = parts
    .filter((other) => other !== part && !allowed.includes(other))
    .map((other) => ({
      regex: `^(\\.\\./)+${other}/${allowed.includes(`${other}/api`) ? '(?!api/)' : ''}`,
      message: `${part} may import only: ${allowed.join(', ') || 'itself'}.`,
    }));
  return {
    files: [`${part}/**/*.ts`],
    ignores: tests,
    rules: { 'no-restricted-imports': ['error', { patterns: [...patterns, ...packages] }] },
  };
}

export default defineConfig(
  { ignores: ['**/dist', '.holdfast', '**/node_modules'] },
  js.configs.recommended,
  {
    files: ['**/*.ts'],
    ignores: tests,
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: 'error',
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/no-unused-vars': [
        'error',
        { ignoreRestSiblings: true, ignoreUsingDeclarations: true, argsIgnorePattern: '^_' },
      ],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: tests,
    extends: [ts.configs.recommended],
    rules: { '@typescript-eslint/no-explicit-any': 'off', 'no-restricted-syntax': ['error', ...droppedChecks] },
  },
  boundary('crds', [], kubernetes, dsh, effects),
  boundary('egress', ['crds'], kubernetes, dsh),
  boundary('gateway', ['crds', 'egress'], kubernetes, dsh),
  boundary('runtime-image', ['crds', 'gateway/api'], kubernetes),
  boundary('operator', ['crds', 'egress', 'gateway/api'], dsh),
  boundary('cli', ['crds', 'egress', 'gateway/api'], dsh),
  {
    files: ['crds/**/*.ts'],
    ignores: tests,
    rules: {
      'no-restricted-properties': ['error', { object: 'Date', property: 'now', message: 'Pass the time in.' }],
    },
  },
);
