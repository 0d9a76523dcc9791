/** Valid YAML that would not mean what its author meant. */
import { type Document, Scalar, isNode, isScalar, isSeq, visit } from 'yaml';
import { type InputError, quoted } from './input-error.ts';

export type Refuse = (node: unknown, problem: string, fix: string) => InputError;

/** Booleans to kubectl, which reads YAML 1.1, and text to YAML 1.2. */
const OLD_BOOLEAN = /^(?:(y|yes|on)|n|no|off)$/i;
/** Numbers that the two versions read differently. */
const OLD_NUMBER = /^[-+]?(0\d+|0b[01]+|\d[\d.]*_[\d_.]*)$/;
const BOOLEAN_KEYS = new Set<unknown>(['paused', 'runOnRequest', 'run_on_request']);
/** Where typographic quotes are never prose. A rule that kept them would match nothing, and deny nothing. */
const PATTERN_KEYS = new Set<unknown>(['at', 'tool', 'glob', 'notGlob', 'equals', 'redact']);

const isPlain = (node: unknown): node is Scalar => isScalar(node) && node.type === Scalar.PLAIN;

/** A file must mean to us what it means to kubectl, or a signature made here would not fit the stored object. */
function settleVersions(key: unknown, value: Scalar, refuse: Refuse): void {
  const source = value.source ?? '';
  const boolean = OLD_BOOLEAN.exec(source);
  if (boolean && BOOLEAN_KEYS.has(key)) value.value = boolean[1] !== undefined;
  // `equals` alone takes any type, so nothing later would notice the wrong one.
  const differs = key === 'equals' || typeof value.value === 'number';
  if (differs && (boolean ?? OLD_NUMBER.test(source))) {
    const plain = boolean ? 'true or false' : 'a plain number';
    throw refuse(value, `YAML readers disagree about ${source}`, `Write ${plain}, or put it in quotes.`);
  }
}

function checkSpelling(key: unknown, value: Scalar, refuse: Refuse): void {
  const source = value.source ?? '';
  const [, inside] = /^[“‘„«](.*)[”’“»]$/s.exec(source) ?? [];
  if (inside !== undefined && PATTERN_KEYS.has(key)) {
    throw refuse(value, 'typographic quotes would be part of the value', `Write ${quoted(inside)}.`);
  }
  if (/^\d{1,3}\.000$/.test(source) && key !== 'equals') {
    const [units, thousands] = [source.slice(0, -4), source.replace('.', '')];
    throw refuse(value, `${source} could be ${units} or ${thousands}`, 'Write it without the point.');
  }
}

/** Refuses what is ambiguous, and makes booleans of `yes` and its kin where a boolean belongs. */
export function settlePitfalls(document: Document, refuse: Refuse): void {
  visit(document, {
    Map(_key, { flow, items }) {
      const stray = flow && items.find(({ value }, index) => !isNode(value) && isPlain(items[index - 1]?.value));
      if (stray) throw refuse(stray.key, 'between braces, a comma ends a value', 'Put the whole value in quotes.');
    },
    Pair(_key, { key, value }) {
      if (!isScalar(key)) return;
      if (isPlain(value)) settleVersions(key.value, value, refuse);
      for (const item of (isSeq(value) ? value.items : [value]).filter(isPlain)) checkSpelling(key.value, item, refuse);
    },
  });
}
