import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, jest } from '@jest/globals';
import { run } from './program.ts';

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

/** Starts a command in this process, with no terminal to ask on. `output` grows while it runs. */
export function start(...args: string[]): { output: Outcome; finished: Promise<Outcome> } {
  const output = { code: 0, stdout: '', stderr: '' };
  const spies = (['stdout', 'stderr'] as const).map((name) =>
    jest.spyOn(process[name], 'write').mockImplementation((text) => Boolean((output[name] += text))),
  );
  const { isTTY } = process.stdin;
  process.stdin.isTTY = false;
  const finished = run(args).then(() => {
    for (const spy of spies) spy.mockRestore();
    process.stdin.isTTY = isTTY;
    output.code = Number(process.exitCode ?? 0);
    process.exitCode = 0;
    return output;
  });
  return { output, finished };
}

export function holdfast(...args: string[]): Promise<Outcome> {
  return start(...args).finished;
}

export async function holdfastJson(...args: string[]): Promise<any> {
  const { code, stdout, stderr } = await holdfast(...args, '-o', 'json');
  if (code !== 0) throw new Error(`holdfast ${args.join(' ')} failed: ${stdout}${stderr}`);
  return JSON.parse(stdout);
}

/** Gives each test an empty home, with HOLDFAST_WALLET inside it. Returns a way to name a path there. */
export function useHome(): (...path: string[]) => string {
  let home: string;
  const original = { ...process.env };
  beforeEach(() => {
    home = realpathSync(mkdtempSync(join(tmpdir(), 'holdfast-cli-')));
    for (const name of Object.keys(process.env)) if (name.startsWith('HOLDFAST_')) delete process.env[name];
    process.env.HOLDFAST_WALLET = join(home, 'wallet.json');
  });
  afterEach(() => {
    // A command that a failed test left running would otherwise swallow the report.
    jest.restoreAllMocks();
    process.env = { ...original };
    rmSync(home, { recursive: true, force: true });
  });
  return (...path) => join(home, ...path);
}
