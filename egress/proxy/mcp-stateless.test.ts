import { expect, test } from '@jest/globals';
import { sendJson } from '../../e2e/services/service.ts';
import { statelessRequest } from './mcp-stateless.ts';
import { alice, bareTool, behindFront, messagesTo, patiently } from './proxy.fixture.ts';

const inputSchema = { properties: { where: { properties: { region: { 'x-mcp-header': 'Region' } } } } };
const done = { resultType: 'complete', content: [{ type: 'text', text: 'done' }] };
const refuse =
  (code: number) =>
  ({ id }, response) =>
    sendJson(response, 400, { jsonrpc: '2.0', id, error: { code, message: 'Refused.' } });

async function statelessTool(methods: Parameters<typeof bareTool>[0]) {
  const server = await bareTool({
    initialize: refuse(-32022),
    'server/discover': () => ({ supportedVersions: ['2026-07-28'] }),
    'tools/list': () => ({ tools: [{ name: 'work', inputSchema }] }),
    ...methods,
  });
  const { tools } = await behindFront('tool', server.origin);
  return { server, work: (args = {}) => tools.call(alice, 'mail', 'work', args, patiently) };
}

test('a server with no handshake gets the version, method, name and marked arguments with each call', async () => {
  const { server, work } = await statelessTool({ 'tools/call': () => done });
  expect(await work({ where: { region: 'north' } })).toMatchObject({ result: { content: done.content } });
  const { headers, body } = server.requests.at(-1)!;
  expect(headers).toMatchObject({
    'holdfast-holder': alice,
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': 'tools/call',
    'mcp-name': 'work',
    'mcp-param-region': 'north',
  });
  expect(JSON.parse(body).params._meta['io.modelcontextprotocol/protocolVersion']).toBe('2026-07-28');
});

test.each([
  [42, '42'],
  ['two words', 'two words'],
  ['Hello, 世界', '=?base64?SGVsbG8sIOS4lueVjA==?='],
  [' padded ', '=?base64?IHBhZGRlZCA=?='],
  ['line1\nline2', '=?base64?bGluZTEKbGluZTI=?='],
  ['=?base64?literal?=', '=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?='],
  [null, undefined],
])('the marked argument %j travels as %s', (region, header) => {
  const { headers } = statelessRequest('tools/call', { arguments: { where: { region } } }, inputSchema);
  expect(headers['mcp-param-region']).toBe(header);
});

test('an argument too large for a header is left out of them, and the call still arrives', async () => {
  const { server, work } = await statelessTool({ 'tools/call': refuse(-32020) });
  expect(await work({ where: { region: 'x'.repeat(100_000) } })).toMatchObject({ result: { isError: true } });
  expect(messagesTo(server, 'tools/call')).toHaveLength(1);
});

test('an interim result is never taken for the answer: it is followed up, or fails the call', async () => {
  const interim = { resultType: 'input_required', requestState: 'half' };
  const patient = await statelessTool({ 'tools/call': ({ params }) => (params.requestState ? done : interim) });
  expect(await patient.work()).toMatchObject({ result: { content: done.content } });
  for (const endless of [interim, { ...interim, inputRequests: { name: {} } }]) {
    expect(await (await statelessTool({ 'tools/call': () => endless })).work()).toMatchObject({ kind: 'unavailable' });
  }
});

test('a server that is upgraded to the new revision is met anew', async () => {
  let upgraded = false;
  const { work } = await statelessTool({
    initialize: (message, response) =>
      upgraded ? refuse(-32022)(message, response) : { protocolVersion: '2025-11-25' },
    'tools/call': (message, response) => (upgraded && !message.params._meta ? refuse(-32022)(message, response) : done),
  });
  await work();
  upgraded = true;
  await work();
  expect(await work()).toMatchObject({ result: { content: done.content } });
});
