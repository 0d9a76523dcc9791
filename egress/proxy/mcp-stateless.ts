// From revision 2026-07-28 MCP has no handshake: each request carries its version, and repeats parts of itself in headers.
import { isObject, type JsonObject } from './json.ts';

export const statelessVersion = '2026-07-28';
export const clientInfo = { name: 'holdfast', version: '1' };

/** Headers that are too large would cost the connection, which every holder shares. */
const maxMirroredLength = 8192;
const headerToken = /^[\w!#$%&'*+.^`|~-]+$/;
const plainValue = /^(?!=\?base64\?.*\?=$)[!-~]([ -~]*[!-~])?$/;

/** `inputSchema` is that of the tool being called. */
export function statelessRequest(method: string, params: JsonObject, inputSchema?: JsonObject) {
  const headers: Record<string, string> = { 'mcp-protocol-version': statelessVersion, 'mcp-method': method };
  if (typeof params.name === 'string') headers['mcp-name'] = encoded(params.name);
  const mirrored = Object.fromEntries(mirroredArguments(inputSchema, params.arguments));
  // Without them the server refuses the call, and says why.
  if (JSON.stringify(mirrored).length <= maxMirroredLength) Object.assign(headers, mirrored);
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': statelessVersion,
    'io.modelcontextprotocol/clientInfo': clientInfo,
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  return { headers, params: { ...params, _meta } };
}

function* mirroredArguments(schema: unknown, value: unknown): Generator<[string, string]> {
  if (!isObject(schema)) return;
  const name = schema['x-mcp-header'];
  const primitive = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  if (primitive && typeof name === 'string' && headerToken.test(name)) {
    yield [`mcp-param-${name.toLowerCase()}`, encoded(String(value))];
  }
  if (!isObject(value) || !isObject(schema.properties)) return;
  for (const [key, property] of Object.entries(schema.properties)) yield* mirroredArguments(property, value[key]);
}

function encoded(text: string): string {
  return plainValue.test(text) ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}
