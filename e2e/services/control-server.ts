import { createServer, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { parseObject } from '../../egress/proxy/json.ts';
import { letterSchema, type Mailbox } from './mailbox.ts';
import { faultSchema, sendJson, type Service } from './service.ts';

/** Lets a test watch and disturb a service. It shows every request in clear, so it is for tests and the demo alone. */
export function controlServer(service: Service, mailbox?: Mailbox): Server {
  const routes: Record<string, ((body: string, query: URLSearchParams) => unknown) | undefined> = {
    'GET /requests': (_, query) => service.requests.filter(({ seq }) => seq > Number(query.get('after'))),
    'POST /faults': (body) => service.inject(faultSchema.parse(JSON.parse(body))),
    'DELETE /faults': (_, query) => service.clearFaults(query.get('holder') ?? undefined),
    'POST /restart': (_, query) => service.restart(Number(query.get('downMs'))),
    ...(mailbox && {
      'GET /outbox': () => mailbox.outbox(),
      'POST /mail': (body) => {
        const letter = parseObject(body);
        return { id: mailbox.deliver(letter ? letterSchema.parse(letter) : body) };
      },
    }),
  };

  return createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://control');
    const route = routes[`${request.method} ${pathname}`];
    if (!route) return sendJson(response, 404, { error: `The routes are: ${Object.keys(routes).join(', ')}.` });
    text(request)
      .then((body) => route(body, searchParams))
      .then(
        (value) => sendJson(response, 200, value ?? {}),
        (error: unknown) => sendJson(response, 400, { error: String(error) }),
      );
  });
}
