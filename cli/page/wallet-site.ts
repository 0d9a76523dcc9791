import { readFile } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import * as z from 'zod';
import { HttpRefusal } from '../failure.ts';
import { act } from '../holder/agent-control.ts';
import { sendAnswer } from '../holder/asks.ts';
import type { Session } from '../holder/session.ts';
import { recentLedger } from './ledger-view.ts';
import { NEEDS_TOKEN, type Site, type Token } from './local-origin.ts';
import type { PageModel } from './page-model.ts';
import { readBody } from './request-body.ts';

const MAX_BODY_BYTES = 4096;

const contentPolicy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The page has no use for markup made from strings, so the browser may refuse all of it.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const assets = new Map([
  ['', ['index.html', 'text/html; charset=utf-8']],
  ['app.js', ['app.js', 'text/javascript']],
  ['style.css', ['style.css', 'text/css']],
  ['icon.svg', ['icon.svg', 'image/svg+xml']],
] as [string, [file: string, type: string]][]);

const commandSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('answer'), id: z.string(), approve: z.boolean() }),
  z.object({
    type: z.literal('agent'),
    name: z.string(),
    action: z.enum(['run', 'cancel', 'pause', 'resume', 'retry']),
  }),
  z.object({ type: z.literal('liftPaymentPause') }),
]);
export type PageCommand = z.infer<typeof commandSchema>;

export interface WalletSiteParts {
  session: Session;
  model: PageModel;
  /** The first part of every path. A cookie would also be sent to the chat origin, and to any other local port. */
  token: Token;
  /** Leads to the page once. It is what the browser is started with, since other users can read a command line. */
  launchCode: Token;
  assetDirectory: string;
}

export function walletSite({ session, model, token, launchCode, assetDirectory }: WalletSiteParts): Site {
  let launched = false;

  return {
    contentPolicy,
    async request(request, response) {
      const [, offered, route = ''] = /^\/([^/?]*)\/?([^?]*)/.exec(request.url ?? '') ?? [];
      const json = (value: unknown) =>
        void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(value));
      if (!launched && launchCode.matches(offered)) {
        launched = true;
        return void response.writeHead(303, { location: `/${token.text}/` }).end();
      }
      if (!token.matches(offered)) throw new HttpRefusal(403, NEEDS_TOKEN);

      if (request.method === 'POST' && route === 'command') {
        return json({ message: await carryOut(session, parseCommand(await readBody(request, MAX_BODY_BYTES))) });
      }
      if (request.method !== 'GET') throw new HttpRefusal(405, 'That cannot be done here.');
      if (route === 'events') return streamState(model, response);
      if (route === 'ledger') return json(await recentLedger(session, model.state.pod?.ledgerSeq ?? 0));
      const [file, type] = assets.get(route) ?? [];
      if (!file) throw new HttpRefusal(404, 'There is no such page.');
      const contents = await readFile(join(assetDirectory, file));
      response.writeHead(200, { 'content-type': type }).end(contents);
    },
  };
}

function parseCommand(body: Buffer): PageCommand {
  try {
    return commandSchema.parse(JSON.parse(body.toString()));
  } catch {
    throw new HttpRefusal(400, 'That is not a command.');
  }
}

async function carryOut(session: Session, command: PageCommand): Promise<string> {
  const { asks, agents } = await session.overview();
  switch (command.type) {
    case 'answer': {
      const ask = asks.find(({ id }) => id === command.id);
      if (!ask) throw new HttpRefusal(409, 'That ask was answered or replaced meanwhile.');
      await sendAnswer(session, ask, command.approve);
      return command.approve ? 'Approved.' : 'Denied.';
    }
    case 'agent': {
      const agent = agents.find(({ name }) => name === command.name);
      if (!agent) throw new HttpRefusal(409, 'That agent is gone.');
      return `${agent.name}: ${(await act(session, command.action, agent)).message}.`;
    }
    case 'liftPaymentPause':
      await session.client.call('resume', {});
      return 'Your agents no longer wait for payment.';
  }
}

/** A tab that reads slowly skips states, so nothing piles up for it. */
function streamState(model: PageModel, response: ServerResponse): void {
  let sent = '';
  const send = () => {
    const state = JSON.stringify(model.state);
    if (state !== sent && !response.writableNeedDrain) response.write(`data: ${(sent = state)}\n\n`);
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.on('drain', send).once('close', () => model.off('change', send));
  model.on('change', send);
  send();
}
