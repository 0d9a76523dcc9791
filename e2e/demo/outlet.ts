// Lets the isolated cluster's pods reach one outside address, at the node's address and the same port.
// It runs on the machine's network, and ends with the cluster or when FILE goes.
// usage: outlet.ts CLUSTER_PID HOST PORT FILE
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { watch } from 'node:fs';
import type { Server } from 'node:net';
import { passConnections } from '../cluster/loopback.ts';
import { nodeAddress } from '../cluster/node-programs.ts';

const [clusterPid = '', host = '', port = '', file = ''] = process.argv.slice(2);
const listen = `const server = net.createServer().listen(${Number(port)}, '${nodeAddress}', () =>
  process.send('listening', server, () => process.exit()))`;
const inside = spawn('nsenter', ['--target', clusterPid, '--net', process.execPath, '--eval', listen], {
  stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
});
const [, server] = (await once(inside, 'message')) as [unknown, Server];
passConnections(server, { host, port: Number(port) });
watch(file, () => process.exit());
