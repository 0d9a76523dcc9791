import { cp, glob, mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Row } from '../composition/allow-list.ts';
import { sourceRoot } from './bundle.ts';
import { withDependencies } from './notices.ts';
import { applyPatches } from './patches.ts';

interface Manifest {
  dsh?: { client?: unknown };
  exports?: Record<string, string | { default: string }>;
}

/** Copies dsh's page and the browser half of each row that has one. Returns the directories of the packages in them. */
export async function copyInterface(rows: Row[], outDir: string): Promise<string[]> {
  const frontend = join(sourceRoot, 'node_modules/@deepseek-ai/dsh-web-frontend');
  await cp(join(frontend, 'dist'), outDir, { recursive: true });
  for await (const script of glob(join(outDir, 'assets/index-*.js'))) {
    await writeFile(script, applyPatches('dsh-web-frontend', await readFile(script, 'utf8')));
  }

  // The page holds this package and its libraries. It is installed for their licences alone.
  const copied = [frontend, join(sourceRoot, 'node_modules/@deepseek-ai/dsh-client-ui-primitives')];
  for (const { name } of rows.filter((row) => row.name.startsWith('@'))) {
    const source = join(sourceRoot, 'node_modules', name);
    const { dsh, exports } = JSON.parse(await readFile(join(source, 'package.json'), 'utf8')) as Manifest;
    const client = exports?.['./client'];
    if (!dsh?.client || !client) continue;

    const target = join(outDir, 'plugins', name);
    await mkdir(target, { recursive: true });
    const script = await readFile(join(source, typeof client === 'string' ? client : client.default), 'utf8');
    await writeFile(join(target, 'client.js'), applyPatches(`${basename(name)}/client`, script));
    await writeFile(join(target, 'package.json'), JSON.stringify({ dsh, exports: { './client': './client.js' } }));
    copied.push(source);
  }
  return withDependencies(copied);
}
