import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createListener, type AddressInfo, type Server } from 'node:net';
import type { Duplex } from 'node:stream';
import { codeOf, HttpRefusal, messageOf, Refusal } from '../failure.ts';

const LOOPBACK = '127.0.0.1';

export const NEEDS_TOKEN = 'This address needs its token. Use the link that "holdfast open" printed.';

export class Token {
  readonly text = randomBytes(24).toString('base64url');

  matches(offered: string | null | undefined): boolean {
    return timingSafeEqual(hash('sha256', offered ?? '', 'buffer'), hash('sha256', this.text, 'buffer'));
  }
}

export interface Site {
  /** A name under `localhost`, in place of the address. */
  hostname?: string;
  contentPolicy: string;
  request(request: IncomingMessage, response: ServerResponse): Promise<void>;
  upgrade?(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void>;
}

export interface LocalOrigin {
  origin: string;
  close(): void;
}

/** Serves a site to this machine's browser, and to no other site that the browser has open. */
export async function serveLocally(site: Site, port = 0): Promise<LocalOrigin> {
  const sockets = new Set<Duplex>();
  const server = createServer().on('connection', (socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  // Browsers try ::1 first for a name, so nobody else may have this port there.
  const overIpv6 = createListener((socket) => server.emit('connection', socket));
  const close = () => {
    server.close();
    overIpv6.close();
    for (const socket of sockets) socket.destroy();
  };
  try {
    port = await listen(server, port, LOOPBACK);
    if (site.hostname) await listen(overIpv6, port, '::1').catch(unlessIpv6IsOff);
  } catch (error) {
    close();
    const why = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new Refusal(`Cannot listen on port ${port}: ${why}. Choose another, or leave the option out.`);
  }
  const host = `${site.hostname ?? LOOPBACK}:${port}`;

  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    response.setHeaders(protectiveHeaders(site.contentPolicy));
    const serve = async () => {
      checkSender(request, host, request.method === 'GET' || request.method === 'HEAD');
      await site.request(request, response);
    };
    serve().catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(statusOf(error), { 'content-type': 'text/plain; charset=utf-8' }).end(messageOf(error));
    });
  });
  server.on('upgrade', (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    socket.on('error', () => socket.destroy());
    const serve = async () => {
      checkSender(request, host, false);
      if (!site.upgrade) throw new HttpRefusal(404, 'There is no such stream.');
      await site.upgrade(request, socket, head);
    };
    serve().catch((error: unknown) => socket.end(`HTTP/1.1 ${statusOf(error)} Refused\r\nconnection: close\r\n\r\n`));
  });

  return { origin: `http://${host}`, close };
}

async function listen(server: Server, port: number, address: string): Promise<number> {
  await once(server.listen(port, address), 'listening');
  return (server.address() as AddressInfo).port;
}

function unlessIpv6IsOff(error: unknown): void {
  if (codeOf(error) !== 'EADDRNOTAVAIL' && codeOf(error) !== 'EAFNOSUPPORT') throw error;
}

/** Host stops a name that was pointed at this machine. Origin stops other pages, our other origin included. */
function checkSender({ headers, url }: IncomingMessage, host: string, onlyReads: boolean): void {
  if (headers.host !== host || !url?.startsWith('/')) throw new HttpRefusal(403, NEEDS_TOKEN);
  if (headers.origin === undefined ? !onlyReads : headers.origin !== `http://${host}`) {
    throw new HttpRefusal(403, 'This request does not come from this page.');
  }
  // A service worker would outlive this command, and control whatever is served on its port next.
  if (headers['service-worker']) throw new HttpRefusal(403, 'Service workers are turned off.');
}

function protectiveHeaders(contentPolicy: string): Headers {
  return new Headers({
    'content-security-policy': contentPolicy,
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-resource-policy': 'same-origin',
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
    'x-dns-prefetch-control': 'off',
    'cache-control': 'no-store',
  });
}

function statusOf(error: unknown): number {
  return error instanceof HttpRefusal ? error.status : 502;
}
