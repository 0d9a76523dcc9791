import { expect, test } from '@jest/globals';
import { interfaceRefusal } from './interface.ts';

const get = (url, upgrade = false) => ({ method: 'GET', url, upgrade });
const call = (name, payload = {}, method = name) => ({
  method: 'POST',
  url: `/api/${name}`,
  upgrade: false,
  body: JSON.stringify({ type: 'client-request', rpcId: '1', method, payload }),
});

test.each([
  ['the page', get('/')],
  ["a plugin's script", get('/plugins/@deepseek-ai/dsh-client-runtime/client.js?rev=1')],
  ['an event stream', get('/api/events.mux', true)],
  ['a session in a workspace', call('session.create', { workspaceId: 'w' })],
  ['a text prompt', call('session.prompt', { sessionId: 's', content: [{ type: 'text', text: 'Hi' }] })],
])('%s is allowed', (_name, request) => {
  expect(interfaceRefusal(request)).toBeUndefined();
});

test.each([
  ...['settings.update', 'credentials.set', 'host.openPath', 'workspace.create', 'session.selectModel', 'toString'].map(
    (name) => [name, call(name)],
  ),
  ['a session in a directory', call('session.create', { workspaceId: 'w', cwd: '/' })],
  ["a session under a run's id", call('session.create', { workspaceId: 'w', sessionId: 'r1' })],
  ['an image', call('session.prompt', { content: [{ type: 'image' }] })],
  ['a body that names another method', call('session.list', {}, 'settings.update')],
  ['a body that is not JSON', { ...call('session.list'), body: '{' }],
  ['another verb', { ...call('session.list'), method: 'PUT' }],
  ['another WebSocket', get('/api/session.list', true)],
  ['a GET of the API', get('/api/session.export?sessionId=s')],
  ['a path that climbs to the API', get('/assets/../api/session.export')],
  ['an encoded climb', get('/assets/%2e%2e/api/session.export')],
])('%s is refused', (_name, request) => {
  expect(interfaceRefusal(request)).toEqual(expect.any(String));
});
