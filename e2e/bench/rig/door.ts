// The half of `openDoors` that runs on the node's network. usage: door.ts HOST PORT
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { passConnections } from '../../cluster/loopback.ts';
import { nodeAddress } from '../../cluster/node-programs.ts';

const [host = '', port] = process.argv.slice(2);
process.on('disconnect', () => process.exit());

const outward = createServer().listen(0, nodeAddress);
await once(outward, 'listening');
process.send?.('listening', outward, () => outward.close());

const [, inward] = (await once(process, 'message')) as [unknown, Server];
passConnections(inward, { host, port: Number(port) });
