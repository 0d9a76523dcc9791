import { globSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename } from 'node:path';
import { build, type BuildOptions } from 'esbuild';

process.chdir(`${import.meta.dirname}/..`);

const threads = Object.fromEntries(
  globSync('{egress,gateway/api}/**/*.thread.ts').map((file) => [basename(file, '.ts'), file]),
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

const targets: Record<string, BuildOptions> = {
  cli: { outdir: 'dist/cli', entryPoints: { main: 'cli/main.ts', ...threads } },
  operator: { outdir: 'dist/cli', entryPoints: { operator: 'operator/main.ts' }, chunkNames: 'operator-[hash]' },
  gateway: {
    outdir: 'dist/gateway',
    entryPoints: { main: 'gateway/main.ts', folder: 'gateway/sandbox/folder-main.ts', ...threads },
  },
};

const wanted = process.argv.slice(2);
if (wanted.length === 0)
  await Promise.all(['dist/cli', 'dist/gateway'].map((dir) => rm(dir, { recursive: true, force: true })));
for (const [name, options] of Object.entries(targets)) {
  if (wanted.length === 0 || wanted.includes(name)) await build({ ...shared, ...options });
}
