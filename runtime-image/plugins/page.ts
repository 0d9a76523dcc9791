// Moves the inline scripts of dsh's page into files, so that its content policy need not allow inline script.
import type { Context } from '@deepseek-ai/cordis';
import type {} from '@deepseek-ai/dsh-host-webserver';

// After the rows that add those scripts.
export const inject = ['webServer', 'clientModules'];

export function apply(ctx: Context): void {
  const scripts = new Map<string, string>();

  ctx.webServer.tapIndex((html) => {
    let count = 0;
    return html
      .replace(/<title>.*<\/title>/, '<title>Holdfast</title>')
      .replace(/<link rel="manifest".*>/, '')
      .replace(/<script>([^]*?)<\/script>/g, (_tag, source: string) => {
        const path = `/boot/${count++}.js`;
        scripts.set(path, source);
        return `<script src="${path}"></script>`;
      });
  });

  ctx.webServer.register({
    kind: 'prefix',
    path: '/boot',
    handler(request, response) {
      const source = scripts.get(request.url ?? '');
      response.writeHead(source === undefined ? 404 : 200, { 'content-type': 'text/javascript; charset=utf-8' });
      response.end(source);
    },
  });
}
