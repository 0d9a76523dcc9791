import { diffLines } from 'diff';
import type { Files } from '../../crds/skill.ts';
import { visibleLine } from '../visible-text.ts';

/** Past this, a file is shown as removed and added whole. */
const MAX_EDITS = 2000;
const CONTEXT_LINES = 3;

export interface ChangedLine {
  sign: '+' | '-' | ' ';
  text: string;
}

export interface FileChange {
  path: string;
  change: 'new' | 'changed' | 'removed' | 'unchanged';
  /** The whole file, old and new lines together. */
  lines: ChangedLine[];
}

export function fileChanges(before: Files, after: Files): FileChange[] {
  const [old, current] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...current.keys(), ...old.keys()])].map((path): FileChange => {
    const [from, to] = [old.get(path), current.get(path)];
    if (from === undefined) return { path, change: 'new', lines: signed('+', to) };
    if (to === undefined) return { path, change: 'removed', lines: signed('-', from) };
    const parts = diffLines(from, to, { maxEditLength: MAX_EDITS });
    const lines = parts?.flatMap(({ added, removed, value }) => signed(added ? '+' : removed ? '-' : ' ', value));
    return {
      path,
      change: from === to ? 'unchanged' : 'changed',
      lines: lines ?? [...signed('-', from), ...signed('+', to)],
    };
  });
}

function signed(sign: ChangedLine['sign'], text = ''): ChangedLine[] {
  if (text === '') return [];
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/);
  return lines.map((line) => ({ sign, text: line }));
}

/** Every line of a file starts with a sign, so none can pass for a line of ours. */
export function renderFileChanges(files: FileChange[]): string[] {
  return files.flatMap(({ path, change, lines }) => {
    const shown = lines.map((_, index) =>
      lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(({ sign }) => sign !== ' '),
    );
    const body = lines.flatMap(({ sign, text }, index) => {
      if (shown[index]) return [`  ${sign} ${text}`];
      return shown[index - 1] ? ['  …'] : [];
    });
    return [`${visibleLine(path)} (${change})`, ...body];
  });
}
