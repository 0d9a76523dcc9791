import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { mkdir, rmdir } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { listMounts, type MountEntry } from '../volume/mounts.ts';
import { hasCode, ifPresent } from '../volume/plain-file.ts';
import { whenFree } from '../volume/retry.ts';

const MAX_TASKS = 256;
/** Under version 2 a group with processes cannot have limited children, so ours move down into this one. */
const OWN_LEAF = 'holdfast-gateway';

/** Where the groups of sandboxes go. Under version 2 the three are one directory. */
export interface CgroupHome {
  version: 1 | 2;
  memory: string;
  pids: string;
  cpu: string;
}

export function findCgroupHome(membership: string, mounts: MountEntry[]): CgroupHome {
  const groups = membership.split('\n').map((line) => /^\d+:([^:]*):(.*)$/.exec(line) ?? []);
  const version = groups.some(([, controllers]) => controllers?.split(',').includes('memory')) ? 1 : 2;
  const homeOf = (controller: string) => {
    const own = groups.find(([, names]) =>
      version === 2 ? names === '' : names?.split(',').includes(controller),
    )?.[2];
    const mount = mounts.findLast(({ type, options }) =>
      version === 2 ? type === 'cgroup2' : type === 'cgroup' && options.includes(controller),
    );
    if (own === undefined || !mount) throw new Error(`No cgroup hierarchy has the ${controller} controller.`);
    const path = join(mount.path, relative(mount.root, own));
    return basename(path) === OWN_LEAF ? dirname(path) : path;
  };
  return { version, memory: homeOf('memory'), pids: homeOf('pids'), cpu: homeOf('cpu') };
}

function membersOf(group: string): number[] {
  return readFileSync(join(group, 'cgroup.procs'), 'utf8').split('\n').map(Number).filter(Boolean);
}

function unlessGone(act: () => void): void {
  try {
    act();
  } catch (error) {
    if (!hasCode(error, 'ESRCH', 'ENOENT')) throw error;
  }
}

async function delegate(home: string): Promise<void> {
  const isRoot = !existsSync(join(home, 'cgroup.type'));
  if (!isRoot) await mkdir(join(home, OWN_LEAF), { recursive: true });
  for (const pid of isRoot ? [] : membersOf(home)) {
    unlessGone(() => writeFileSync(join(home, OWN_LEAF, 'cgroup.procs'), String(pid)));
  }
  const offered = readFileSync(join(home, 'cgroup.controllers'), 'utf8').trim().split(' ');
  writeFileSync(join(home, 'cgroup.subtree_control'), `+memory +pids${offered.includes('cpu') ? ' +cpu' : ''}`);
}

/** Ends every process of a group, and resolves when all are gone. */
function removeGroup(group: string): Promise<void> {
  return whenFree(async () => {
    unlessGone(() => membersOf(group).forEach((pid) => unlessGone(() => process.kill(pid, 'SIGKILL'))));
    await ifPresent(rmdir(group));
  });
}

export interface Cgroup {
  /** A process with one thread joins by writing 0 to each of these. */
  doors: string[];
  ranOutOfMemory(): boolean;
  remove(): Promise<void>;
}

/** Gives each sandbox a memory limit, a process limit and an equal share of the processor. */
export class Cgroups {
  readonly #home: CgroupHome;
  readonly #directories: string[];
  readonly #prefix: string;

  private constructor(home: CgroupHome, prefix: string) {
    this.#home = home;
    this.#directories = [...new Set([home.pids, home.memory, home.cpu])];
    this.#prefix = prefix;
  }

  /** Removes the groups that an earlier gateway left under the same prefix. */
  static async prepare(prefix: string): Promise<Cgroups> {
    const home = findCgroupHome(readFileSync('/proc/self/cgroup', 'utf8'), listMounts());
    if (home.version === 2) await delegate(home.memory);
    const cgroups = new Cgroups(home, prefix);
    for (const directory of cgroups.#directories) {
      for (const name of readdirSync(directory)) if (name.startsWith(prefix)) await removeGroup(join(directory, name));
    }
    return cgroups;
  }

  async create(name: string, memoryBytes: number): Promise<Cgroup> {
    const isV1 = this.#home.version === 1;
    const groups = this.#directories.map((directory) => join(directory, this.#prefix + name));
    const file = (controller: 'memory' | 'pids', setting: string) =>
      join(this.#home[controller], this.#prefix + name, `${controller}.${setting}`);
    const remove = async () => {
      for (const group of groups) await removeGroup(group);
    };
    try {
      for (const group of groups) await mkdir(group);
      writeFileSync(file('pids', 'max'), String(MAX_TASKS));
      writeFileSync(file('memory', isV1 ? 'limit_in_bytes' : 'max'), String(memoryBytes));
      const swap = file('memory', isV1 ? 'memsw.limit_in_bytes' : 'swap.max');
      if (existsSync(swap)) writeFileSync(swap, String(isV1 ? memoryBytes : 0));
    } catch (error) {
      await remove();
      throw error;
    }
    return {
      // Moving one thread through `tasks` skips a machine-wide lock that takes many milliseconds.
      doors: groups.map((group) => join(group, isV1 ? 'tasks' : 'cgroup.procs')),
      ranOutOfMemory: () =>
        /^oom_kill [1-9]/m.test(readFileSync(file('memory', isV1 ? 'oom_control' : 'events'), 'utf8')),
      remove,
    };
  }
}
