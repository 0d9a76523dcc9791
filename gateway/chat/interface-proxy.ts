import { request as send, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import { pipeline, type Duplex } from 'node:stream';
import { INTERFACE_PREFIX } from '../api/holder.ts';
import { interfaceHost, interfaceRefusal, maxInterfaceBodyBytes } from '../api/interface.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import { readText } from '../http/json-exchange.ts';
import type { Chat } from './chat.ts';

const PASSED_HEADER = /^(accept|accept-encoding|content-type|if-none-match|if-modified-since|sec-websocket-[a-z]+)$/;

export async function forwardToInterface(
  chat: Chat,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const body = request.method === 'POST' ? await readText(request, maxInterfaceBodyBytes) : undefined;
  const { method, url: path, headers } = admitted(request, false, body);
  const socket = await chat.connect();
  if (response.destroyed) return void socket.destroy();
  response.once('close', () => socket.destroy());
  send({ method, path, headers, createConnection: () => socket }, (reply) => {
    const { connection, 'keep-alive': keepAlive, ...passed } = reply.headers;
    pipeline(reply, response.writeHead(reply.statusCode ?? 502, passed), () => undefined);
  })
    .on('error', () => response.destroy())
    .end(body);
}

/** Splices only once the worker has switched protocols, or later bytes would reach it as unchecked requests. */
export async function upgradeToInterface(
  chat: Chat,
  request: IncomingMessage,
  client: Duplex,
  head: Buffer,
): Promise<void> {
  const { method, url: path, headers } = admitted(request, true);
  const socket = await chat.connect();
  if (client.destroyed) return void socket.destroy();
  client.once('close', () => socket.destroy());
  send({
    method,
    path,
    headers: { ...headers, connection: 'Upgrade', upgrade: 'websocket' },
    createConnection: () => socket,
  })
    .on('upgrade', (reply, worker, early) => {
      const lines = Object.entries(reply.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
      client.write(early);
      worker.write(head);
      pipeline(client, worker, client, () => client.destroy());
    })
    .on('response', () => client.destroy())
    .on('error', () => client.destroy())
    .end();
}

function admitted(request: IncomingMessage, upgrade: boolean, body?: string) {
  const method = request.method ?? '';
  const url = request.url?.slice(INTERFACE_PREFIX.length) ?? '';
  const refusal = interfaceRefusal({ method, url, upgrade, body });
  if (refusal) throw new GatewayRefusal('Forbidden', refusal);
  const passed = Object.entries(request.headers).filter(([name]) => PASSED_HEADER.test(name));
  const headers: OutgoingHttpHeaders = { ...Object.fromEntries(passed), host: interfaceHost };
  return { method, url, headers };
}
