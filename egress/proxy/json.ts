const maxDepth = 200;

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The object that the text holds, or nothing if it holds anything else or is nested too deeply. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) && (text.length < 2 * maxDepth || !isTooDeep(value)) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The objects of a list; none if it is not a list. */
export function objectsIn(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** A copy with every string rewritten, keys included. */
export function rewriteStrings<T>(value: T, rewrite: (text: string) => string): T {
  if (typeof value === 'string') return rewrite(value) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => rewriteStrings(item, rewrite)) as T;
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [rewrite(key), rewriteStrings(item, rewrite)]),
  ) as T;
}

/** JSON can be read at any depth, but scanning or writing it again would overflow the stack. */
function isTooDeep(value: unknown, room = maxDepth): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return room === 0 || Object.values(value).some((item) => isTooDeep(item, room - 1));
}
