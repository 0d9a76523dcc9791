import { randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { Dispatcher } from 'undici';
import { INTERFACE_PREFIX } from '../../gateway/api/holder.ts';
import { interfaceContentPolicy, maxInterfaceBodyBytes } from '../../gateway/api/interface.ts';
import { HttpRefusal } from '../failure.ts';
import { NEEDS_TOKEN, type Site, type Token } from './local-origin.ts';
import { readBody } from './request-body.ts';

const COOKIE = 'holdfast-chat=';

// Lists of what passes, since the browser's cookies are no business of the pod, and a worker must not redirect the
// browser, set a cookie or loosen the content policy.
const toPod = /^(accept|accept-encoding|accept-language|content-type|sec-websocket-.*)$/;
const fromPod = /^(content-type|content-length|content-encoding|sec-websocket-.*)$/;

/** dsh's interface, carried over the holder's attested connections. */
export function chatSite(pod: Dispatcher, token: Token): Site {
  const pathOf = (request: IncomingMessage) => {
    const cookies = request.headers.cookie?.split(/; */) ?? [];
    if (!cookies.some((cookie) => cookie.startsWith(COOKIE) && token.matches(cookie.slice(COOKIE.length)))) {
      throw new HttpRefusal(403, NEEDS_TOKEN);
    }
    return INTERFACE_PREFIX + request.url;
  };

  return {
    // Browsers send a cookie to every port of its host, so the host is one that no other server can name.
    hostname: `chat-${randomBytes(10).toString('hex')}.localhost`,
    contentPolicy: interfaceContentPolicy,

    async request(request, response) {
      if (request.url?.startsWith('/?token=') && token.matches(request.url.slice('/?token='.length))) {
        const cookie = `${COOKIE}${token.text}; Path=/; HttpOnly; SameSite=Lax`;
        return void response.writeHead(303, { location: '/', 'set-cookie': cookie }).end();
      }
      const path = pathOf(request);
      const gone = new AbortController();
      response.once('close', () => gone.abort());
      const { statusCode, headers, body } = await pod.request({
        method: request.method ?? 'GET',
        path,
        headers: only(toPod, request.headers),
        body: request.method === 'POST' ? await readBody(request, maxInterfaceBodyBytes) : undefined,
        signal: gone.signal,
      });
      await pipeline(body, response.writeHead(statusCode, only(fromPod, headers)));
    },

    async upgrade(request, browser, head) {
      const { headers, socket } = await pod.upgrade({
        path: pathOf(request),
        protocol: 'websocket',
        headers: only(toPod, request.headers),
      });
      const lines = Object.entries(only(fromPod, headers)).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      browser.write(
        `HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n${lines.join('')}\r\n`,
      );
      browser.unshift(head);
      socket.on('error', () => socket.destroy()).once('close', () => browser.destroy());
      browser.once('close', () => socket.destroy());
      if (browser.destroyed) socket.destroy();
      browser.pipe(socket).pipe(browser);
    },
  };
}

function only(names: RegExp, headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}
