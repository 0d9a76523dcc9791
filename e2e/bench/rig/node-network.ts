// The cluster's network is cut off from the machine's. A listening socket can cross, and stays where it was opened.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { join } from 'node:path';
import { listenOnLoopback, passConnections } from '../../cluster/loopback.ts';
import { initPid } from '../../cluster/namespaces.ts';
import { nodeAddress } from '../../cluster/node-programs.ts';

/** Runs a program on the node's network. It has an IPC channel, and must end when that closes. */
export async function spawnOnNode(program: string, ...args: string[]) {
  const command = ['--target', String(await initPid()), '--net', process.execPath, program, ...args];
  const child = spawn('nsenter', command, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  const ended = new AbortController();
  child.once('exit', () => ended.abort(new Error(`${program} ended.`)));
  const [greeting, socket] = (await once(child, 'message', { signal: ended.signal })) as [unknown, Server];
  return { child, greeting, socket, [Symbol.dispose]: () => void child.kill() };
}

/**
 * Joins the two networks for one address each way, without the cost of a port-forward: `inward` is a loopback address
 * for `service`, and `outward` is where pods find the machine's `localPort`.
 */
export async function openDoors(service: { host: string; port: number }, localPort: number) {
  const inside = await spawnOnNode(join(import.meta.dirname, 'door.ts'), service.host, String(service.port));
  passConnections(inside.socket, { host: '127.0.0.1', port: localPort });
  const { server, port } = await listenOnLoopback();
  inside.child.send('listen', server, () => server.close());
  return {
    inward: `127.0.0.1:${port}`,
    outward: `${nodeAddress}:${(inside.socket.address() as AddressInfo).port}`,
    [Symbol.dispose]() {
      inside.socket.close();
      inside[Symbol.dispose]();
    },
  };
}
