import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { withLock } from '../../e2e/cluster/lock.ts';
import { cacheDir } from '../../e2e/cluster/paths.ts';
import { findOnPath } from '../../e2e/cluster/tools.ts';

/** The machine's own, or else Debian's, unpacked and not installed. conda-forge's Prometheus lacks promtool. */
export async function prometheusProgram(name: 'prometheus' | 'promtool'): Promise<string> {
  const root = join(cacheDir, 'tools', 'debian-prometheus');
  const own = findOnPath(name);
  if (own) return own;
  if (!findOnPath('apt-get')) throw new Error(`${name} is missing. Put it on PATH.`);
  await mkdir(join(cacheDir, 'tools'), { recursive: true });
  await withLock(root, async () => {
    if (existsSync(join(root, 'usr'))) return;
    const cwd = await mkdtemp(`${root}-`);
    const run = execa({ cwd });
    if (!(await run`apt-cache search --names-only ^prometheus$`).stdout) await run`apt-get update`;
    // Later releases have promtool in a package of its own.
    const packages = (await run`apt-cache search --names-only ^(prometheus|promtool)$`).stdout.match(/^\S+/gm) ?? [];
    await run`apt-get download ${packages}`;
    for (const file of await readdir(cwd)) await run`dpkg-deb --extract ${file} .`;
    await mkdir(root, { recursive: true });
    await rename(join(cwd, 'usr'), join(root, 'usr'));
    await rm(cwd, { recursive: true });
  });
  return join(root, 'usr/bin', name);
}
