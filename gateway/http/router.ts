import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Attested } from '../../egress/identity/attested.ts';
import { callerOf } from '../../egress/ratls/server.ts';
import { agentNameSchema } from '../../crds/agent.ts';
import { parseInput } from '../../crds/parse-input.ts';
import { CONTROL_PREFIX, controlMethods, MAX_BATCH_BYTES } from '../api/control.ts';
import { ARCHIVE_PATH, HOLDER_PREFIX, holderMethods, INTERFACE_PREFIX } from '../api/holder.ts';
import { publicKeySchema } from '../api/ids.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import { forwardToInterface, upgradeToInterface } from '../chat/interface-proxy.ts';
import { notPlaced, type PlacedHolder } from '../holders/placed-holder.ts';
import type { Pod } from '../pod/pod.ts';
import { FOLDER_PATH, MAX_SIBLING_BYTES, SIBLING_PREFIX, siblingMethods } from '../siblings/protocol.ts';
import { controlHandlers } from './control-handlers.ts';
import { holderHandlers } from './holder-handlers.ts';
import { sendJson } from './json-exchange.ts';
import { refusalFor } from './refusals.ts';
import { serveMethod, type Handlers } from './serve-methods.ts';

const controlApi = { prefix: CONTROL_PREFIX, methods: controlMethods, maxBytes: MAX_BATCH_BYTES };
const holderApi = { prefix: HOLDER_PREFIX, methods: holderMethods, maxBytes: 4 * 2 ** 20 };
const siblingApi = { prefix: SIBLING_PREFIX, methods: siblingMethods, maxBytes: MAX_SIBLING_BYTES };

const UPGRADE_REFUSED = 'HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n';

/** Who may call what is settled here alone, from what the connection proved. */
export function createRouter(pod: Pod, operatorKey: string): Server {
  const control = controlHandlers(pod);

  function holderOf(request: IncomingMessage): PlacedHolder {
    const caller = callerOf(request.socket);
    const placed = caller.kind === 'key' ? pod.placed.get(caller.key) : undefined;
    if (!placed) throw notPlaced();
    return placed;
  }

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const caller = callerOf(request.socket);
    const url = request.url ?? '';
    if (url.startsWith(`${HOLDER_PREFIX}/`)) return serveHolder(pod, holderOf(request), request, response);
    if (url.startsWith(`${INTERFACE_PREFIX}/`))
      return forwardToInterface(holderOf(request).require().chat, request, response);
    if (url.startsWith(`${CONTROL_PREFIX}/`) && caller.kind === 'key' && caller.key === operatorKey) {
      return serveMethod(controlApi, control, request, response);
    }
    if (
      url.startsWith(`${SIBLING_PREFIX}/`) &&
      caller.kind === 'attested' &&
      caller.peer.configuration.role === 'runtime'
    ) {
      return serveSibling(pod, caller.peer, request, response);
    }
    throw new GatewayRefusal('Forbidden', 'This caller may not use that path.');
  }

  // No deadline on a whole request: a folder of many gigabytes comes as one.
  const server = createServer({ requestTimeout: 0, headersTimeout: 30_000 }, (request, response) => {
    route(request, response).catch((error: unknown) => {
      const { status, ...refusal } = refusalFor(
        error,
        pod.services.events,
        !request.url?.startsWith(`${HOLDER_PREFIX}/`),
      );
      if (response.headersSent) return response.destroy();
      if (!request.complete) response.shouldKeepAlive = false;
      sendJson(response, status, refusal);
    });
  });
  return server.on('upgrade', (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    const upgrade = async () => {
      if (!request.url?.startsWith(`${INTERFACE_PREFIX}/`))
        throw new GatewayRefusal('Forbidden', 'There is no such stream.');
      await upgradeToInterface(holderOf(request).require().chat, request, socket, head);
    };
    upgrade().catch(() => socket.end(UPGRADE_REFUSED, () => socket.destroy()));
  });
}

async function serveHolder(
  pod: Pod,
  placed: PlacedHolder,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams } = urlOf(request);
  if (pathname !== ARCHIVE_PATH) return serveMethod(holderApi, holderHandlers(pod, placed), request, response);
  const { files } = placed.require();
  if (request.method === 'PUT') return sendJson(response, 200, await files.importArchive(request));
  const agent = parseInput(agentNameSchema.optional(), searchParams.get('agent') ?? undefined);
  await pipeline(await files.exportArchive(agent), response.setHeader('content-type', 'application/x-tar'));
}

async function serveSibling(
  pod: Pod,
  peer: Attested,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { volume, changes } = pod.services;
  const { copies } = pod.replicator;
  const { pathname, searchParams } = urlOf(request);
  const requireListed = async (boot: string) => {
    if (await pod.replicator.isListed(boot, peer)) return;
    throw new GatewayRefusal('Forbidden', 'Only a pod of this harness may move a holder here.');
  };
  if (pathname === FOLDER_PATH && request.method === 'PUT') {
    await requireListed(searchParams.get('from') ?? '');
    await volume.importHolder(parseInput(publicKeySchema, searchParams.get('holder')), request);
    return sendJson(response, 200, {});
  }
  const handlers: Handlers<typeof siblingMethods> = {
    async keep({ from, grants }) {
      const listed = await pod.replicator.isListed(from, peer);
      const kept = await Promise.all(grants.map((grant) => copies.keep(grant, peer, listed)));
      return { kept: kept.filter((holder) => holder !== undefined) };
    },
    async expect({ from, holder }) {
      await requireListed(from);
      await volume.expectEmpty(holder);
      return {};
    },
    reclaim: ({ holders }) => ({ grants: copies.give(holders, peer) }),
    drop({ holders }) {
      copies.drop(holders, peer);
      return {};
    },
  };
  const before = copies.size;
  await serveMethod(siblingApi, handlers, request, response);
  if (copies.size !== before) changes.mark();
}

function urlOf(request: IncomingMessage): URL {
  return new URL(request.url ?? '', 'https://pod.invalid');
}
