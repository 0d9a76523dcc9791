import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { glob, mkdir, readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { checkout } from './paths.ts';
import { waitFor } from './wait.ts';

const name = `holdfast-${createHash('sha256').update(checkout).digest('hex').slice(0, 12)}`;

export interface Hierarchy {
  mountPoint: string;
  /** As in /proc/self/cgroup: empty for cgroup v2. */
  controllers: string;
  /** The cluster's cgroup, which the kubelet takes for the root. */
  path: string;
}

async function table(file: string, separator: string): Promise<string[][]> {
  return (await readFile(file, 'utf8'))
    .trim()
    .split('\n')
    .map((line) => line.split(separator));
}

async function hierarchies(): Promise<Hierarchy[]> {
  const mounts = await table('/proc/self/mounts', ' ');
  return (await table('/proc/self/cgroup', ':')).flatMap(([, controllers = '', current = '']) => {
    const mountPoint = mounts.find(([, , type, options = '']) =>
      controllers ? type === 'cgroup' && `,${options},`.includes(`,${controllers},`) : type === 'cgroup2',
    )?.[1];
    // Under the caller's own cgroup its limits still apply, but in v2 one with processes cannot pass controllers on.
    return mountPoint ? [{ mountPoint, controllers, path: join(mountPoint, controllers ? current : '', name) }] : [];
  });
}

export async function createCgroups(): Promise<Hierarchy[]> {
  const all = await hierarchies();
  for (const { path, controllers } of all) {
    await mkdir(path, { recursive: true });
    // Or the whole cluster would get no more of a busy machine than any one process does.
    if (controllers.split(',').includes('cpu')) await writeFile(join(path, 'cpu.shares'), '4096');
    if (controllers !== 'cpuset') continue;
    for (const file of ['cpuset.cpus', 'cpuset.mems']) {
      await writeFile(join(path, file), await readFile(join(dirname(path), file)));
    }
  }
  return all;
}

async function deepestFirst(dir: string): Promise<string[]> {
  const entries = await readdir(dir, { recursive: true, withFileTypes: true });
  return [dir, ...entries.filter((entry) => entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name))]
    .sort()
    .reverse();
}

/** Found by name, so that this needs no record and works from any shell. */
async function findCgroups(): Promise<string[]> {
  const everyCgroup = await Promise.all((await hierarchies()).map(({ mountPoint }) => deepestFirst(mountPoint)));
  return everyCgroup.flat().filter((dir) => dir.split('/').includes(name));
}

async function killMembers(dir: string): Promise<void> {
  const freezer = join(dir, 'freezer.state');
  if (existsSync(freezer)) await writeFile(freezer, 'THAWED');
  for (const pid of (await readFile(join(dir, 'cgroup.procs'), 'utf8')).match(/^[1-9]\d*$/gm) ?? []) {
    try {
      process.kill(Number(pid), 'SIGKILL');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

async function anyProcessListed(): Promise<boolean> {
  for await (const file of glob('/proc/[0-9]*/cgroup')) {
    if ((await readFile(file, 'utf8').catch(() => '')).includes(name)) return true;
  }
  return false;
}

/** Ends every process of this checkout's cluster and removes its cgroups. */
export async function destroyCgroups(): Promise<void> {
  await waitFor("the cluster's processes to end", async () => {
    const dirs = await findCgroups();
    for (const dir of dirs) await killMembers(dir);
    for (const dir of dirs) await rmdir(dir);
    return true;
  });
  // The dead stay in the process table until the machine's init reaps them, which in a container may be never.
  await waitFor('init', async () => !(await anyProcessListed()), { timeoutMs: 5000 }).catch(() => undefined);
}
