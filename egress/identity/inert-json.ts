/**
 * The same JSON value in printable ASCII, without a single quote. Whatever its strings hold,
 * it can stand inside a TOML literal string and as a Rego term.
 */
export function inertJson(json: string): string {
  return json.replace(/[^\n -&(-~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
