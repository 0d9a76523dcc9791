// Bundles every program, or those that are named. Each output directory is built aside and then swapped in.
import { existsSync, globSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { build, type BuildOptions } from 'esbuild';
import { buildPage } from '../cli/page/build.ts';
import { packageDirectories, readPackage, thirdPartyNotices } from '../runtime-image/bundling/notices.ts';

process.chdir(join(import.meta.dirname, '..'));

const threads = Object.fromEntries(
  globSync('{cli,egress,gateway/api}/**/*.thread.ts')
    .sort()
    .map((file) => [basename(file, '.ts'), file]),
);

const shared: BuildOptions = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node24',
  splitting: true,
  minifyWhitespace: true,
  minifySyntax: true,
  mainFields: ['module', 'main'],
  external: ['koffi'],
  // Bundled CommonJS libraries still require Node's built-in modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  logLevel: 'warning',
};

const everything = 'node_modules/@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js';

/** Entry points that are bundled apart share no chunks, so that a small program loads nothing of a large one. */
async function bundle(outdir: string, ...programs: Record<string, string>[]): Promise<void> {
  const results = await Promise.all(
    programs.map((entryPoints) => build({ ...shared, outdir, entryPoints, metafile: true })),
  );
  const packages = packageDirectories(results.flatMap(({ metafile }) => Object.keys(metafile.inputs)));
  await writeFile(join(outdir, 'THIRD-PARTY-NOTICES.txt'), thirdPartyNotices(packages.map(readPackage)));
}

const targets: Record<string, (outdir: string) => Promise<unknown>> = {
  cli: (outdir) =>
    Promise.all([
      bundle(outdir, { main: 'cli/main.ts' }, { operator: 'operator/main.ts' }, threads),
      buildPage(join(outdir, 'page')),
    ]),
  gateway: (outdir) =>
    bundle(outdir, { main: 'gateway/main.ts' }, { folder: 'gateway/sandbox/folder-main.ts' }, threads),
  demo: (outdir) => bundle(outdir, { main: 'e2e/services/main.ts', everything }),
};

const wanted = process.argv.slice(2);
await mkdir('dist', { recursive: true });
for (const [name, make] of Object.entries(targets)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  const draft = await mkdtemp('dist/.draft-');
  try {
    await mkdir(join(draft, 'new'));
    await make(join(draft, 'new'));
    if (existsSync(join('dist', name))) await rename(join('dist', name), join(draft, 'old'));
    await rename(join(draft, 'new'), join('dist', name));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
