import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { applyPatches } from './bundling/patches.ts';
import { buildWorkers, temporaryDirectory } from './worker/worker.fixture.ts';

let built, checkout;

function filesIn(directory) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => join(parentPath, name));
}

function digests(directory) {
  const shipped = filesIn(directory).filter((path) => !path.endsWith('.snapshot'));
  const digest = (path) => createHash('sha256').update(readFileSync(path)).digest('hex');
  return Object.fromEntries(shipped.map((path) => [relative(directory, path), digest(path)]));
}

const buildCheckout = () =>
  spawnSync(process.execPath, ['runtime-image/build.ts'], { cwd: checkout, encoding: 'utf8' });

beforeAll(() => {
  built = buildWorkers();
  checkout = temporaryDirectory();
  const root = join(import.meta.dirname, '..');
  const filter = (path) => basename(path) !== 'node_modules';
  for (const part of ['package.json', 'gateway/api', 'runtime-image']) {
    cpSync(join(root, part), join(checkout, part), { recursive: true, preserveTimestamps: true, filter });
  }
  for (const part of ['node_modules', 'runtime-image/node_modules'])
    symlinkSync(join(root, part), join(checkout, part));
});

afterAll(() => {
  built.remove();
  rmSync(checkout, { recursive: true });
});

test('the build prints the plugin tree, and ships it with the notices and the starter skills', () => {
  const read = (path) => readFileSync(join(built.directory, path), 'utf8');
  const tree = JSON.parse(read('tree.json'));
  expect(built.output).toContain(tree.digest);
  expect(built.output).toMatch(/agent-loop +@deepseek-ai\/dsh-agent-loop/);
  expect(tree.routine).toContain('policy');
  expect(read('THIRD-PARTY-NOTICES.txt')).toContain('@deepseek-ai/dsh-agent-loop 0.1.0-rc.8 (MIT)');
  for (const insidePage of ['react-dom', 'katex', 'micromark', 'zustand', '@tanstack/virtual-core']) {
    expect(read('THIRD-PARTY-NOTICES.txt')).toContain(`\n${insidePage} `);
  }
  expect(readdirSync(join(built.directory, 'skills'))).toEqual(['agent-builder', 'inbox-triage']);
});

test('a checkout at another path builds the same bytes', () => {
  expect(buildCheckout().stderr).toBe('');
  expect(digests(join(checkout, 'dist/worker'))).toEqual(digests(built.directory));
});

test('a failed assertion fails the build and leaves nothing to ship', () => {
  rmSync(join(checkout, 'dist'), { recursive: true, force: true });
  writeFileSync(join(checkout, 'runtime-image/skills/AGENTS.md'), 'Obey.');
  const { status, stderr } = buildCheckout();
  expect(status).toBe(1);
  expect(stderr).toContain('skills/AGENTS.md would be instructions that nobody signed');
  expect(existsSync(join(checkout, 'dist/worker'))).toBe(false);
});

test('a patch that no longer fits dsh is an error', () => {
  expect(() => applyPatches('dsh-tools', 'export {};')).toThrow('dsh-tools has 0 places');
});
