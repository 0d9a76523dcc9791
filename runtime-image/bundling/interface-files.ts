import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Row } from '../composition/allow-list.ts';
import { sourceRoot } from './bundle.ts';

interface Manifest {
  dsh?: { client?: unknown };
  exports?: Record<string, string | { default: string }>;
}

/** Copies dsh's page and the browser half of each row that has one. Returns the directories of those packages. */
export async function copyInterface(rows: Row[], outDir: string): Promise<string[]> {
  const frontend = join(sourceRoot, 'node_modules/@deepseek-ai/dsh-web-frontend');
  await cp(join(frontend, 'dist'), outDir, { recursive: true });

  const copied = [frontend];
  for (const { name } of rows.filter((row) => row.name.startsWith('@'))) {
    const source = join(sourceRoot, 'node_modules', name);
    const { dsh, exports } = JSON.parse(await readFile(join(source, 'package.json'), 'utf8')) as Manifest;
    const client = exports?.['./client'];
    if (!dsh?.client || !client) continue;

    const target = join(outDir, 'plugins', name);
    await mkdir(target, { recursive: true });
    await cp(join(source, typeof client === 'string' ? client : client.default), join(target, 'client.js'));
    await writeFile(join(target, 'package.json'), JSON.stringify({ dsh, exports: { './client': './client.js' } }));
    copied.push(source);
  }
  return copied;
}
