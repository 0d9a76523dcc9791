import { closest, distance } from 'fastest-levenshtein';
import type * as z from 'zod';
import { InputError, type Place, quoted } from './input-error.ts';

export type Path = readonly PropertyKey[];

const TYPE_NAMES: Record<string, string> = {
  string: 'text. Put it in quotes',
  boolean: 'true or false, without quotes',
  int: 'a whole number',
  number: 'a number, without quotes or separators',
  array: 'a list, such as [a, b]',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
};

/** Keys that are right in one kind of file and wrong in the other. */
const SYNONYMS = new Map([
  ['on', 'feed'],
  ['true', 'feed'],
  ['feed', 'on'],
  ['cron', 'at'],
  ['schedule', 'trigger'],
  ['action', 'verdict'],
]);

/** The fields of an object schema, under any `optional`, `default` or `preprocess`. */
function shapeOf({ def }: z.ZodType): Record<string, z.ZodType> {
  const { shape, innerType, out } = def as {
    shape?: Record<string, z.ZodType>;
    innerType?: z.ZodType;
    out?: z.ZodType;
  };
  const inner = innerType ?? out;
  return shape ?? (inner ? shapeOf(inner) : {});
}

function suggestKey(key: string, schema: z.ZodType): string {
  const [parent] = Object.entries(shapeOf(schema)).find(([, field]) => Object.hasOwn(shapeOf(field), key)) ?? [];
  if (parent) return `It belongs under "${parent}".`;
  const known = Object.keys(shapeOf(schema));
  const synonym = SYNONYMS.get(key);
  if (synonym && known.includes(synonym)) return `Did you mean "${synonym}"?`;
  const typed = key.slice(0, 64).toLowerCase();
  const nearest = closest(typed, known);
  return nearest && distance(typed, nearest.toLowerCase()) <= Math.max(2, nearest.length / 3)
    ? `Did you mean "${nearest}"?`
    : `The keys here are ${known.join(', ')}.`;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is missing. Add it.';
  if (issue.input === null) return 'has no value. Give it one, or remove it.';
  switch (issue.code) {
    case 'unrecognized_keys':
      return `is not a known key. ${suggestKey(issue.keys[0] ?? '', issue.inst as z.ZodType)}`;
    case 'invalid_type':
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}.`;
    case 'invalid_value':
      return `must be ${issue.values
        .map(String)
        .join(', ')
        .replace(/, (?=[^,]*$)/, ' or ')}, not ${quoted(JSON.stringify(issue.input).replaceAll('"', ''))}.`;
    case 'invalid_key':
      return issue.issues[0]?.message;
    case 'too_big':
      return `must be at most ${issue.maximum}${unitOf(issue.origin)}.`;
    case 'too_small':
      return issue.minimum === 1 && unitOf(issue.origin)
        ? 'is empty. Fill it in, or remove it.'
        : `must be at least ${issue.minimum}${unitOf(issue.origin)}.`;
    default:
      return undefined;
  }
}

function unitOf(origin: string): string {
  if (origin === 'string') return ' characters';
  return origin === 'array' ? ' items' : '';
}

export function fieldName(path: Path): string {
  return path
    .map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key).slice(0, 80)}`))
    .join('')
    .replace(/^\./, '');
}

/** Parses what a user wrote, or throws an `InputError` that names the field and the fix. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  locate: (path: Path) => Place = () => ({}),
): z.output<Schema> {
  // Compiling a schema pays off only over many parses.
  const result = schema.safeParse(value, { error: explain, jitless: true });
  if (result.success) return result.data;

  // A mistyped key also leaves the right one missing; the typo is the cause.
  const issues = result.error.issues as [z.core.$ZodIssue, ...z.core.$ZodIssue[]];
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  throw new InputError(issue.message, { field: fieldName(path), ...locate(path) });
}
