import { createInterface } from 'node:readline/promises';
import { Refusal, UsageError } from './failure.ts';
import type { ConfirmOptions } from './options.ts';
import { visibleLine } from './visible-text.ts';

/** Returns only if the person agreed, by typing `word` or by `--yes`. */
export async function confirm(options: ConfirmOptions, question: string, word = 'yes'): Promise<void> {
  if (options.yes) return;
  if (!process.stdin.isTTY) throw new UsageError('There is no terminal to ask on. Pass --yes to go ahead.');
  const answer = await readAnswer(`${visibleLine(question)} Type "${word}" to go ahead: `, { echo: true });
  if (answer.trim().toLowerCase() !== word.toLowerCase()) throw new Refusal('Stopped. Nothing was changed.');
}

export async function readSecret(question: string, variable: string): Promise<string> {
  if (!process.stdin.isTTY) throw new UsageError(`There is no terminal to ask for a passphrase on. Set ${variable}.`);
  return readAnswer(question, { echo: false });
}

async function readAnswer(question: string, { echo }: { echo: boolean }): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: echo ? process.stderr : undefined, terminal: true });
  if (!echo) process.stderr.write(question);
  try {
    return await new Promise<string>((resolve, reject) => {
      const stop = () => reject(new Refusal('Stopped. Nothing was changed.'));
      lines.once('close', stop).question(question).then(resolve, stop);
    });
  } finally {
    lines.close();
    if (!echo) process.stderr.write('\n');
  }
}
