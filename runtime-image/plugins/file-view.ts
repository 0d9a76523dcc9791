// Shows a file of the holder's folder when its name is clicked. It is always plain text, whatever a model wrote in it.
import { createReadStream } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { Context } from '@deepseek-ai/cordis';
import type {} from '@deepseek-ai/dsh-host-webserver';
import { sandboxPaths } from '../../gateway/api/folder-layout.ts';
import { isWithin } from './file-fence.ts';

export const inject = ['webServer'];

const headers = { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' };

export function apply(ctx: Context): void {
  ctx.webServer.register({
    kind: 'exact',
    path: '/file',
    async handler(request, response) {
      const named = new URL(request.url ?? '', 'http://worker').searchParams.get('path') ?? '';
      const path = await realpath(named).catch(() => '');
      if (isWithin(sandboxPaths.folder, path) && (await stat(path)).isFile()) {
        await pipeline(createReadStream(path), response.writeHead(200, headers));
      } else {
        response.writeHead(404, headers).end('There is no such file in your folder.\n');
      }
    },
  });
}
