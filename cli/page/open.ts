import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { keepConsent } from '../holder/keeper.ts';
import { Session } from '../holder/session.ts';
import { interruption } from '../interrupt.ts';
import type { HolderOptions } from '../options.ts';
import { note, print, printJson, table } from '../output.ts';
import { chatSite } from './chat-site.ts';
import { serveLocally, Token, type LocalOrigin } from './local-origin.ts';
import { PageModel } from './page-model.ts';
import { walletSite } from './wallet-site.ts';

export interface OpenOptions extends HolderOptions {
  browser: boolean;
  port?: number;
  chatPort?: number;
}

const assetDirectory = join(import.meta.dirname, import.meta.url.endsWith('.ts') ? '../../dist/cli/page' : 'page');

/** Two origins, so that nothing shown in chat can reach the page that approves. */
export async function open(options: OpenOptions): Promise<void> {
  const signal = interruption();
  const [chatToken, token, launchCode] = [new Token(), new Token(), new Token()];
  const origins: LocalOrigin[] = [];
  const serve = async (...site: Parameters<typeof serveLocally>) => {
    const local = await serveLocally(...site);
    origins.push(local);
    return local.origin;
  };

  const work = async (session: Session) => {
    const chat = `${await serve(chatSite(session.client.dispatcher, chatToken), options.chatPort)}/?token=${chatToken.text}`;
    const model = new PageModel(session, chat);
    const origin = await serve(walletSite({ session, model, token, launchCode, assetDirectory }), options.port);
    const wallet = `${origin}/${token.text}/`;

    if (options.output === 'json') printJson({ wallet, chat }, 0);
    else
      print(
        table([
          ['Your wallet', wallet],
          ['Chat', chat],
        ]),
      );
    note('These links work on this machine only, and act as you. Ctrl-C closes them; your agents keep running.');
    if (options.browser) launchBrowser(`${origin}/${launchCode.text}`);
    await keepConsent(session, signal, (sighting) => model.take(sighting));
  };
  try {
    await (await Session.open(options)).run(work, { anyPhase: true });
  } finally {
    for (const local of origins) local.close();
  }
}

function launchBrowser(url: string): void {
  spawn(process.platform === 'darwin' ? 'open' : 'xdg-open', [url], { stdio: 'ignore', detached: true })
    .on('error', () => note('No browser could be started. Open the first link yourself.'))
    .unref();
}
