import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { expect, test } from '@jest/globals';
import { freePort } from '../../e2e/cluster/loopback.ts';
import { onLoopback } from '../../e2e/services/on-loopback.ts';
import { behindFront, closedAfterTest, patiently, recordingScope, until } from '../proxy/proxy.fixture.ts';
import { callTool, listTools } from '../proxy/worker-requests.ts';

const program = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');

async function startEverything(port: number) {
  const args = [...onLoopback, program, 'streamableHttp'];
  const child = spawn(process.execPath, args, { env: { PORT: String(port) }, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const server = closedAfterTest({ close: () => (child.kill('SIGKILL'), exited) });
  await until(() => fetch(`http://127.0.0.1:${port}/`).catch(() => false));
  return server;
}

test('@modelcontextprotocol/server-everything works behind a front, and again after it restarts', async () => {
  const port = await freePort();
  const first = await startEverything(port);
  const { tools, peers } = await behindFront('tool', `http://127.0.0.1:${port}`);
  const { scope } = recordingScope();
  const call = (name: string, args = {}) => callTool(tools, scope, `mail.${name}`, args, patiently.signal);

  expect(await peers.tool('mail')!.health.reachable()).toBe(true);
  expect((await listTools(tools, scope)).tools.map(({ name }) => name)).toContain('mail.echo');
  expect((await call('echo', { message: 'héllo' })).content).toEqual([{ type: 'text', text: 'Echo: héllo' }]);
  expect((await call('get-structured-content', { location: 'Chicago' })).structuredContent).toHaveProperty(
    'temperature',
  );
  expect((await call('get-tiny-image')).content).toContainEqual(expect.objectContaining({ type: 'image' }));
  expect((await call('trigger-long-running-operation', { duration: 0.2, steps: 2 })).isError).toBe(false);
  expect((await call('get-sum', { a: 'one' })).isError).toBe(true);

  await first.close();
  await startEverything(port);
  expect((await call('get-sum', { a: 1, b: 2 })).content[0].text).toContain('3');
});
