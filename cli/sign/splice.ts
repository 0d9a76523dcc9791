import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, LineCounter, parseAllDocuments, type Document, type Node } from 'yaml';
import { InputError } from '../../crds/input-error.ts';

export interface Insertion {
  /** The line on which the document's contents start. */
  line: number;
  path: string[];
  value: string;
}

interface Edit {
  from: number;
  to: number;
  text: string;
}

/** Repeated keys have been refused already, and the library's check for them is quadratic. */
const OPTIONS = { uniqueKeys: false };

/** Sets string values and leaves every other byte, which writing the documents out again would not. */
export function splice(source: string, file: string, insertions: Insertion[]): string {
  if (/\r(?!\n)/.test(source)) {
    throw new InputError('has lines that end in CR alone', { file, fix: 'Save it with LF or CRLF line ends.' });
  }
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(source, { ...OPTIONS, lineCounter });
  const indexByLine = new Map(
    documents.map(({ contents }, index) => [contents && lineCounter.linePos(contents.range[0]).line, index]),
  );
  const expected = documents.map(valueOf);
  const unusual = (line?: number) =>
    new InputError('the signature cannot be placed without changing something else', {
      file,
      line,
      fix: 'Write the mapping out without an alias, and give it a line of its own: signature: "".',
    });

  const edits = insertions.map(({ line, path, value }) => {
    const index = indexByLine.get(line) ?? -1;
    const document = documents[index];
    const edit = document && editFor(source, document, path, JSON.stringify(value));
    if (!edit) throw unusual(line);
    const parent = path.slice(0, -1).reduce((node, key) => (node as Record<string, unknown>)[key], expected[index]);
    Object.assign(parent as object, { [path.at(-1) ?? '']: value });
    return edit;
  });

  let result = '';
  let done = 0;
  for (const { from, to, text } of edits.sort((one, other) => one.from - other.from)) {
    result += source.slice(done, from) + text;
    done = to;
  }
  result += source.slice(done);

  const written = parseAllDocuments(result, OPTIONS);
  const same = (document: Document, index: number) =>
    document.errors.length === 0 && isDeepStrictEqual(valueOf(document), expected[index]);
  if (written.length !== documents.length || !written.every(same)) throw unusual();
  return result;
}

/** A copy in which no two aliases share an object. */
function valueOf(document: Document): unknown {
  return JSON.parse(JSON.stringify(document.toJS() ?? null));
}

function editFor(source: string, document: Document, path: string[], quoted: string): Edit | undefined {
  const map = document.getIn(path.slice(0, -1), true);
  if (!isMap<Node, Node>(map) || !map.range) return undefined;
  const key = path.at(-1);
  const present = map.items.find((pair) => isScalar(pair.key) && pair.key.value === key)?.value;
  if (isNode(present) && present.range) {
    const [from, end] = present.range;
    return { from, to: from + source.slice(from, end).trimEnd().length, text: quoted };
  }

  const [start] = map.range;
  const insert = (at: number, text: string) => ({ from: at, to: at, text });
  if (map.flow)
    return insert(start + 1, `${/^\s*/.exec(source.slice(start + 1, start + 200))?.[0]}"${key}": ${quoted},`);
  // Straight below the parent's key: a comment above the first entry stays with it, and no block of text is cut.
  const grandparent = path.length > 2 ? document.getIn(path.slice(0, -2), true) : document.contents;
  if (!isMap<Node, Node>(grandparent)) return undefined;
  const parentKey = grandparent.items.find((pair) => pair.value === map)?.key.range;
  if (!parentKey) return undefined;
  const lineEnd = source.indexOf('\n', parentKey[1]);
  const indent = source.slice(source.lastIndexOf('\n', start) + 1, start);
  return insert(lineEnd + 1, `${indent}${key}: ${quoted}${source[lineEnd - 1] === '\r' ? '\r\n' : '\n'}`);
}
