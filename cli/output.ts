import { Option } from 'commander';
import { visible, visibleLine } from './visible-text.ts';

export interface OutputOptions {
  output?: 'text' | 'json';
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'output format').choices(['text', 'json']).default('text');
}

export function quantity(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** One line or more on stdout, safe for a terminal. */
export function print(text: string): void {
  process.stdout.write(`${visible(text)}\n`);
}

/** Progress and warnings go to stderr, so that stdout stays parseable. */
export function note(text: string): void {
  process.stderr.write(`${visible(text)}\n`);
}

/** One line, whatever file name or pod's text it quotes. */
export function warn(text: string): void {
  note(`warning: ${visibleLine(text)}`);
}

/** A document for another program, such as a manifest: exact when piped, safe on a terminal. */
export function printDocument(text: string): void {
  process.stdout.write(process.stdout.isTTY ? visible(text) : text);
}

export function jsonText(value: unknown, indent = 2): string {
  // JSON.stringify leaves these as they are, and terminals act on them.
  return JSON.stringify(value, undefined, indent).replace(
    /[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function printJson(value: unknown, indent = 2): void {
  process.stdout.write(`${jsonText(value, indent)}\n`);
}

/** Prints a command's result: `value` under `-o json`, otherwise its text. */
export function emit(options: OutputOptions, value: unknown, text: string | (() => string)): void {
  if (options.output === 'json') printJson(value);
  else print(typeof text === 'string' ? text : text());
}

type Cell = string | number | undefined;

/** Aligned columns. The first row is the heading, if there is one. */
export function table(rows: readonly (readonly Cell[])[]): string {
  const cells = rows.map((row) => row.map((cell) => visibleLine(String(cell ?? '-'))));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}
