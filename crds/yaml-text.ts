import {
  type CST,
  Composer,
  Document,
  Lexer,
  LineCounter,
  Parser,
  Scalar,
  type YAMLError,
  isMap,
  isNode,
  isScalar,
  isSeq,
  visit,
} from 'yaml';
import type * as z from 'zod';
import { InputError, quoted, tooLarge } from './input-error.ts';
import { type Path, parseInput } from './parse-input.ts';
import { type Refuse, settlePitfalls } from './yaml-pitfalls.ts';

export const MAX_YAML_BYTES = 32 * 1024 * 1024;
const MAX_DOCUMENTS = 100_000;
/** Room for the largest file of an agent, with every character escaped. */
const MAX_SCALAR_LENGTH = 2 * 1024 * 1024;
/** The next three hold for each document. */
const MAX_TOKENS = 200_000;
const MAX_DEPTH = 64;
const MAX_ALIASES = 100;

const NO_BREAK_SPACE = 'this line has a no-break space, as text copied from a web page often does';
const RETYPE_SPACES = 'Type its spaces again.';

/** One YAML document, and the way back from a field to its line. */
export interface YamlDocument {
  /** As YAML 1.2 reads it. An empty document is an empty mapping. */
  value: unknown;
  lineOf(path: Path): number;
  /** Checks the document against a schema, or throws an `InputError` with file, line, field and fix. */
  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema>;
}

/** Feeds the parser by hand, so that a hostile document is refused before it has been built. */
function* boundedTokens(text: string, file: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  const refuse = (problem: string, fix = 'Simplify it.') =>
    new InputError(problem, { file, line: lines.lineStarts.length, fix });
  let [documents, tokens] = [0, 0];
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme.length > MAX_SCALAR_LENGTH) throw refuse('a value is longer than 2 MiB', 'Shorten it.');
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') [documents, tokens] = [documents + 1, 0];
      yield token;
    }
    if (documents > MAX_DOCUMENTS) throw refuse(`the file has more than ${MAX_DOCUMENTS} documents`, 'Split it.');
    if (++tokens > MAX_TOKENS) throw refuse(`the document has more than ${MAX_TOKENS} tokens`, 'Split it.');
    if (parser.stack.length > MAX_DEPTH) throw refuse(`the document nests deeper than ${MAX_DEPTH}`);
  }
  yield* parser.end();
}

function syntaxError({ code, message, pos }: YAMLError, text: string, file: string, lines: LineCounter): InputError {
  const { line } = lines.linePos(pos[0]);
  const source = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]).slice(0, 400);
  if (source.startsWith('```')) return new InputError('this is a Markdown fence', { file, line, fix: 'Remove it.' });
  if (source.includes('\u00a0')) return new InputError(NO_BREAK_SPACE, { file, line, fix: RETYPE_SPACES });
  const special = /(?::|-) +([*@`%!&].*?)(?= #| *}?$)/m.exec(source)?.[1];
  if (special) return needsQuotes(special).at({ file, line });
  const fixes: Partial<Record<typeof code, string>> = {
    BAD_DQ_ESCAPE: 'Put text that holds a backslash in single quotes.',
    TAB_AS_INDENT: 'Indent with spaces.',
    BLOCK_AS_IMPLICIT_KEY: 'Put text that holds ": " in quotes, and line up keys that belong together.',
  };
  return new InputError(message, { file, line, fix: fixes[code] ?? 'Check the quotes and the indentation here.' });
}

function needsQuotes(value: string): InputError {
  return new InputError(`YAML gives a leading ${value[0]} a meaning of its own`, {
    fix: `Put the value in quotes: ${quoted(value)}.`,
  });
}

function checkStructure(document: Document, refuse: Refuse): void {
  const anchors = new Set<string | undefined>();
  let aliases = 0;
  visit(document, {
    Value: (_key, node) => void anchors.add(node.anchor),
    Alias(_key, alias, ancestors) {
      if (!anchors.has(alias.source)) {
        const { problem, fix = '' } = needsQuotes(`*${alias.source}`);
        throw refuse(alias, problem, fix);
      }
      if (++aliases > MAX_ALIASES) throw refuse(alias, `has more than ${MAX_ALIASES} aliases`, 'Write some out.');
      if (ancestors.some((node) => isNode(node) && 'anchor' in node && node.anchor === alias.source)) {
        throw refuse(alias, 'this alias refers to itself', 'Write the value out.');
      }
    },
    // The library's own check for repeated keys is quadratic.
    Map(_key, map) {
      anchors.add(map.anchor);
      const seen = new Set<string>();
      for (const { key } of map.items) {
        if (!isScalar(key)) throw refuse(key ?? map, 'a key must be plain text', 'Put the value in quotes.');
        const name = String(key.value);
        if (key.type === Scalar.PLAIN && /^\u00a0|:\u00a0/.test(name)) throw refuse(key, NO_BREAK_SPACE, RETYPE_SPACES);
        if (name === '__proto__') throw refuse(key, 'the key __proto__ is reserved', 'Rename it.');
        if (seen.has(name)) throw refuse(key, `the key ${quoted(name)} appears twice`, 'Keep one.');
        seen.add(name);
      }
    },
  });
}

/** The deepest node on the path that exists: a key, or an item of a list. */
function nodeAt(document: Document, path: Path): unknown {
  let found: unknown = document.contents;
  let inside = found;
  for (const step of path) {
    const pair = isMap(inside) && inside.items.find(({ key }) => isScalar(key) && String(key.value) === step);
    if (pair) [found, inside] = [pair.key, pair.value];
    else if (isSeq(inside) && typeof step === 'number') found = inside = inside.items[step];
    else break;
  }
  return found;
}

function wrap(document: Document, file: string, lines: LineCounter): YamlDocument {
  const lineOfNode = (node: unknown) => lines.linePos((isNode(node) && node.range?.[0]) || 0).line;
  const lineOf = (path: Path) => lineOfNode(nodeAt(document, path));
  const refuse: Refuse = (node, problem, fix) => new InputError(problem, { file, line: lineOfNode(node), fix });
  const toValue = (): unknown => {
    try {
      return document.toJS({ maxAliasCount: MAX_ALIASES }) ?? {};
    } catch (error) {
      throw refuse(document.contents, (error as Error).message, 'Write the values out in place of aliases.');
    }
  };
  checkStructure(document, refuse);
  return {
    value: toValue(),
    lineOf,
    parse(schema) {
      settlePitfalls(document, refuse);
      return parseInput(schema, toValue(), (path) => ({ file, line: lineOf(path) }));
    },
  };
}

/** The documents of a file that are not empty, one at a time. */
export function* readYamlDocuments(saved: string, file: string, maxBytes = MAX_YAML_BYTES): Generator<YamlDocument> {
  if (Buffer.byteLength(saved) > maxBytes) throw tooLarge(file, maxBytes);
  const text = saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const lines = new LineCounter();
  const composer = new Composer({ uniqueKeys: false, merge: true, resolveKnownTags: false });
  for (const document of composer.compose(boundedTokens(text, file, lines), true, text.length)) {
    // A warning is an unknown tag, as in `prompt: !urgent mail`, which would lose a word.
    const [problem] = [...document.errors, ...document.warnings];
    if (problem) throw syntaxError(problem, text, file, lines);
    const { contents } = document;
    if (contents && !(isScalar(contents) && contents.value === null)) yield wrap(document, file, lines);
  }
}

/** A file that holds one document, or none. */
export function readYaml(text: string, file: string, maxBytes = MAX_YAML_BYTES): YamlDocument {
  const [first, second] = readYamlDocuments(text, file, maxBytes);
  if (second) {
    throw new InputError('a second document starts here', { file, line: second.lineOf([]), fix: 'Remove the "---".' });
  }
  const lines = new LineCounter();
  lines.addNewLine(0);
  return first ?? wrap(new Document({}), file, lines);
}

/** Line breaks in YAML 1.1, or not allowed in a file. The library writes them as they are. */
const UNWRITABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function needsEscapes(text: string): boolean {
  if (text.search(UNWRITABLE) >= 0 || /[^\P{Cc}\n\t]/u.test(text)) return true;
  // Space at the end of a line would not survive an editor.
  if (text.includes('\n')) return /^\s|[^\S\n](\n|$)|\n\n$/.test(text);
  // Each reader has numbers and symbols of its own, but none starts like a word, a path or a duration.
  return !/^(\p{L}|\/|\d+[smhdw])/u.test(text) || text.includes('\u00a0');
}

/** Writes YAML that reads alike in 1.1 (kubectl) and 1.2, and gives back every string exactly. */
export function writeYaml(value: unknown): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, scalar) {
      if (typeof scalar.value === 'string' && needsEscapes(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document
    .toString({ lineWidth: 0, blockQuote: 'literal', doubleQuotedAsJSON: true })
    .replace(UNWRITABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
