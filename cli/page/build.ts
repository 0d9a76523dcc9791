import { join } from 'node:path';
import { build } from 'esbuild';

/** Writes the wallet's page to `outdir`, which is `page/` beside the bundled CLI. */
export async function buildPage(outdir: string): Promise<void> {
  await build({
    entryPoints: ['app.ts', 'style.css', 'index.html', 'icon.svg'].map((file) =>
      join(import.meta.dirname, 'browser', file),
    ),
    outdir,
    bundle: true,
    format: 'esm',
    target: 'es2022',
    minify: true,
    loader: { '.html': 'copy', '.svg': 'copy' },
    logLevel: 'warning',
  });
}
