import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import type { WorkerKind } from '../../gateway/api/worker.ts';
import type { Row } from '../composition/allow-list.ts';
import { packageDirectories } from './notices.ts';
import { applyPatches, unusedPackages } from './patches.ts';

export const sourceRoot = join(import.meta.dirname, '..');

const patchDsh: Plugin = {
  name: 'patch-dsh',
  setup(bundler) {
    const dshEntry = /@deepseek-ai\/([^/]+)\/lib\/index\.js$/;
    bundler.onLoad({ filter: dshEntry }, async ({ path }) => ({
      contents: applyPatches(dshEntry.exec(path)?.[1] ?? '', await readFile(path, 'utf8')),
    }));
    bundler.onResolve({ filter: new RegExp(`^(${unusedPackages.join('|')})$`) }, ({ path }) => ({
      path,
      namespace: 'unused',
    }));
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {}' }));
  },
};

// A start-up snapshot takes one CommonJS file. ASCII text lets V8 keep the source at one byte a character.
const options = {
  absWorkingDir: sourceRoot,
  bundle: true,
  preserveSymlinks: true,
  platform: 'node',
  target: 'node24',
  format: 'cjs',
  // The sources are modules, and rely on strict mode.
  banner: { js: '"use strict";' },
  tsconfigRaw: {},
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'none',
  metafile: true,
  logLevel: 'error',
} satisfies BuildOptions;

function entryPoint(kind: WorkerKind, rows: Row[]): string {
  const specifier = (name: string) => JSON.stringify(name.replace(/^holdfast\/(.+)/, './plugins/$1.ts'));
  return [
    ...rows.map(({ name }, index) => `import * as plugin${index} from ${specifier(name)};`),
    `import { main } from './worker/${kind}.ts';`,
    `const modules = { ${rows.map(({ name }, index) => `${JSON.stringify(name)}: plugin${index}`).join(', ')} };`,
    `void main({ rows: ${JSON.stringify(rows)}, modules });`,
  ].join('\n');
}

/** Writes `<kind>.js`, and returns the directories of the packages that went into it. */
export async function bundleWorker(kind: WorkerKind, rows: Row[], outDir: string): Promise<string[]> {
  const { metafile } = await build({
    ...options,
    stdin: { contents: entryPoint(kind, rows), resolveDir: sourceRoot, sourcefile: `${kind}-entry.js` },
    outfile: join(outDir, `${kind}.js`),
    plugins: [patchDsh],
  });
  return packageDirectories(Object.keys(metafile.inputs)).map((directory) => join(sourceRoot, directory));
}

export async function bundlePreparation(outDir: string): Promise<void> {
  await build({ ...options, entryPoints: ['worker/prepare.ts'], outfile: join(outDir, 'prepare.js') });
}
