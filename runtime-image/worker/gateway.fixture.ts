import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { interfaceHost } from '../../gateway/api/interface.ts';
import { modelRoute } from '../../gateway/api/worker.ts';

export const model = { name: 'test-model', contextWindow: 32768, maxOutputTokens: 1024 };

function streamReply(response, reply) {
  const call = reply.tool && { name: reply.tool, arguments: JSON.stringify(reply.args ?? {}) };
  const delta = call
    ? { tool_calls: [{ index: 0, id: `call-${crypto.randomUUID()}`, type: 'function', function: call }] }
    : { content: reply };
  const choices = [{ index: 0, delta, finish_reason: call ? 'tool_calls' : 'stop' }];
  response.setHeader('content-type', 'text/event-stream');
  response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
}

/** What answers on a worker's socket in tests: a scripted model, and routes that allow everything until replaced. */
export class StandInGateway {
  /** The model's next replies: text, `{tool, args}`, or a function of the response that may return either. */
  replies: any[] = [];
  /** A route's handler returns its JSON reply, or a number to fail with that status. */
  routes: Record<string, (body: any) => any> = {
    'GET /tools': () => ({ tools: [], hidden: [] }),
    'POST /policy/check': () => ({ allow: true }),
    'POST /policy/scan': (body) => body,
  };
  requests: any[] = [];

  async serve(request, response) {
    const route = `${request.method} ${request.url}`;
    const body = request.method === 'POST' ? await json(request) : undefined;
    this.requests.push({ route, body });
    if (route === modelRoute) {
      const next = this.replies.shift() ?? 'Done.';
      const reply = typeof next === 'function' ? await next(response) : next;
      if (reply) streamReply(response, reply);
      return;
    }
    const reply = (await this.routes[route]?.(body)) ?? 404;
    if (typeof reply === 'number') response.writeHead(reply).end();
    else response.end(JSON.stringify(reply));
  }

  bodies = (route) => this.requests.filter((request) => request.route === route).map(({ body }) => body);
  modelRequests = () => this.bodies(modelRoute);

  /** What the model was told of each tool call, in its latest request. */
  toolResults = () =>
    this.modelRequests()
      .at(-1)
      .messages.flatMap(({ role, content }) => (role === 'tool' ? [content] : []));
}

export async function callInterface(socket, method, payload = {}) {
  const headers = { host: interfaceHost, 'content-type': 'application/json' };
  const sent = request({ createConnection: () => socket, method: 'POST', path: `/api/${method}`, headers });
  sent.end(JSON.stringify({ type: 'client-request', rpcId: crypto.randomUUID(), method, payload }));
  const { result } = await json((await once(sent, 'response'))[0]);
  if (!result.ok) throw new Error(result.error.message);
  return result.value;
}
