import { randomUUID } from 'node:crypto';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { letterSchema, type Mailbox } from './mailbox.ts';
import { sendJson, Service } from './service.ts';

const maxListed = 50;

/** An MCP server over a mailbox, at any path. */
export function mailService(mailbox: Mailbox): Service {
  const sessions = new LRUCache<string, StreamableHTTPServerTransport>({
    max: 2000,
    dispose: (transport) => void transport.close(),
  });

  async function open(): Promise<StreamableHTTPServerTransport> {
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await mailTools(mailbox).connect(transport);
    return transport;
  }

  return new Service({
    async serve(request, response, body) {
      const id = request.headers['mcp-session-id'];
      const transport = body?.method === 'initialize' ? await open() : sessions.get(String(id));
      if (transport) await transport.handleRequest(request, response, body);
      else sendJson(response, 404, { jsonrpc: '2.0', id: null, error: { code: -32001, message: 'No such session.' } });
    },
    reset: () => sessions.clear(),
  });
}

const readInput = z.object({ id: z.string() });
const sendInput = letterSchema.pick({ subject: true, body: true }).extend({ to: letterSchema.shape.to.unwrap() });
const changesInput = z.object({ since: z.string().regex(/^\d+$/).optional(), wait_seconds: z.number().default(0) });

function mailTools(mailbox: Mailbox): McpServer {
  const server = new McpServer({ name: 'holdfast-demo-mail', version: '1' });
  server.registerTool('list', { description: `List the latest ${maxListed} mails of the inbox.` }, async () => {
    const ids = mailbox.ids().slice(-maxListed);
    const mails = await Promise.all(ids.map((id) => mailbox.read(id)));
    return reply({ mails: mails.map(({ body, ...heading }) => heading) });
  });
  server.registerTool('read', { description: 'Read one mail.', inputSchema: readInput }, async ({ id }) =>
    reply({ ...(await mailbox.read(id)) }),
  );
  server.registerTool('send', { description: 'Send a mail.', inputSchema: sendInput }, (letter) =>
    reply({ sent: mailbox.send({ ...letter, from: 'holder@example.com' }) }),
  );
  server.registerTool(
    'changes',
    { description: 'Report mail that arrived after a cursor, waiting for some if asked.', inputSchema: changesInput },
    async ({ since, wait_seconds }, { signal }) =>
      reply(await mailbox.changes(since, Math.min(wait_seconds, 60) * 1000, signal)),
  );
  return server;
}

function reply(data: Record<string, unknown>) {
  return { content: [{ type: 'text' as const, text: JSON.stringify(data) }], structuredContent: data };
}
