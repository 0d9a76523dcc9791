// The upstream of the proxy rows: one handler and one certificate, on an attested port and on a plain TLS port.
// usage: canned-model.ts IMAGE
import { once } from 'node:events';
import http, { type RequestListener } from 'node:http';
import https from 'node:https';
import type { AddressInfo, Server } from 'node:net';
import { frontConfigurationSchema } from '../../../egress/front/configuration.ts';
import { simulatedAttester } from '../../../egress/ratls/attester.ts';
import { serveAttested } from '../../../egress/ratls/server.ts';
import { nodeAddress } from '../../cluster/node-programs.ts';
import { cannedReply, heldPrompt, type CannedModel } from './model-call.ts';

const answer: RequestListener = (request, response) => {
  let held = false;
  request.on('data', (chunk: Buffer) => (held ||= chunk.includes(heldPrompt)));
  request.on('end', () => {
    if (held) process.send?.('held');
    else response.writeHead(200, { 'content-type': 'text/event-stream' }).end(cannedReply);
  });
};

async function portOf(server: Server): Promise<number> {
  await once(server.listen(0, nodeAddress), 'listening');
  return (server.address() as AddressInfo).port;
}

const front = frontConfigurationSchema.parse({
  name: 'canned',
  image: process.argv[2],
  platform: 'simulated',
  upstream: { url: 'http://127.0.0.1/v1' },
  callers: { anyRuntime: true },
});
const attester = await simulatedAttester({ role: 'model', front });
const { key, cert } = attester.certificate;
const keepAliveTimeout = 300_000;

process.on('disconnect', () => process.exit());
process.send?.({
  identity: attester.identity,
  attested: `${nodeAddress}:${await portOf(serveAttested({ attester, http: http.createServer(answer) }))}`,
  plain: `${nodeAddress}:${await portOf(https.createServer({ key, cert, keepAliveTimeout }, answer))}`,
} satisfies CannedModel);
