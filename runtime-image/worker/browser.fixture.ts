// Chromium in front of a chat worker, through a stand-in that applies the gateway's rules for the interface.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { chromium } from 'playwright-core';
import { interfaceContentPolicy, interfaceHost, interfaceRefusal } from '../../gateway/api/interface.ts';

export const chromiumPath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((directory) => join(directory, 'chromium'))
  .find(existsSync);

/** It can resolve no name but localhost, so nothing in its background leaves the machine. */
export function launchChromium() {
  const offline = [
    '--disable-background-networking',
    '--no-proxy-server',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost',
  ];
  const args = ['--disable-gpu', '--disable-quic', ...offline];
  return chromium.launch({ executablePath: chromiumPath, handleSIGINT: false, args });
}

function headersForWorker(headers) {
  const passed = Object.entries(headers).filter(([name]) => name !== 'origin' && name !== 'sec-fetch-site');
  return { ...Object.fromEntries(passed), host: interfaceHost };
}

export async function openInterface(socketPath) {
  const refused: string[] = [];
  const server = createServer(async (request, response) => {
    const { method, url } = request;
    const body = await text(request);
    const refusal = interfaceRefusal({ method, url, upgrade: false, body });
    if (refusal) {
      refused.push(`${method} ${url} ${body}`);
      return response.writeHead(403).end(refusal);
    }
    forward({ socketPath, method, path: url, headers: headersForWorker(request.headers) }, (reply) => {
      response.writeHead(reply.statusCode, { ...reply.headers, 'content-security-policy': interfaceContentPolicy });
      reply.pipe(response);
    })
      .on('error', () => response.destroy())
      .end(body);
  });
  server.on('upgrade', ({ method, url, headers }, socket) => {
    if (interfaceRefusal({ method, url, upgrade: true })) return socket.destroy();
    const worker = connect(socketPath).on('error', () => socket.destroy());
    const lines = Object.entries(headersForWorker(headers)).map(([name, value]) => `${name}: ${value}\r\n`);
    worker.write(`GET ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    socket.on('error', () => worker.destroy());
    socket.pipe(worker).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: 'en-GB' });
  const errors: string[] = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  await page.goto(`http://127.0.0.1:${server.address().port}/`);

  async function close() {
    await browser.close();
    server.close().closeAllConnections();
  }
  return { page, refused, errors, close };
}
