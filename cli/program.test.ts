import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import type { Command } from 'commander';
import { buildProgram } from './program.ts';
import { holdfast, useHome } from './terminal.fixture.ts';

useHome();

function leaves(command: Command, path: string[] = []): [string, Command][] {
  if (command.commands.length === 0) return [[path.join(' '), command]];
  return command.commands.flatMap((child) => leaves(child, [...path, child.name()]));
}

const commands = leaves(buildProgram());

test('every command is in the reference', () => {
  const reference = readFileSync(new URL('../docs/cli.md', import.meta.url), 'utf8');
  expect(commands.map(([name]) => name).filter((name) => !reference.includes(`\`${name}`))).toEqual([]);
});

test('every command but the processes takes -o json', () => {
  const without = commands.filter(([, { options }]) => !options.some(({ short }) => short === '-o'));
  expect(without.map(([name]) => name)).toEqual(['operator', 'relay']);
});

test.each([
  [['--help'], 0],
  [['agent', 'logs', '--help'], 0],
  [['asks'], 1],
  [['-o', 'json', '--output=json', 'wallet', 'init'], 0],
  [['-n'], 2],
  [['open', '--port', '65536'], 2],
  [[], 2],
  [['agent'], 2],
  [['agent', 'fly'], 2],
  [['agent', 'logs'], 2],
  [['wallet', 'show', '-o', 'yaml'], 2],
  [['consent', '--publisher', 'alice'], 2],
])('%j exits with %i', async (args, code) => {
  expect((await holdfast(...args)).code).toBe(code);
});
