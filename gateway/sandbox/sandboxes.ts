import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { closeSync, lstatSync, mkdirSync, openSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex, Readable, Writable } from 'node:stream';
import { sandboxPaths } from '../api/folder-layout.ts';
import { workerArguments, workerEnvironment } from '../api/worker.ts';
import { mountGuarded, unmountAndRemove } from '../volume/mounts.ts';
import { StorageError } from '../volume/storage-error.ts';
import type { Volume } from '../volume/volume.ts';
import { Cgroups } from './cgroups.ts';
import { seccompFilter } from './seccomp.ts';

export interface SandboxOptions {
  volume: Volume;
  /** The build's dist/worker. */
  workerDirectory: string;
  /** The build's dist/gateway/folder.js. */
  folderProgram: string;
  /** Node's arguments, for a worker other than the build's. */
  workerArguments?: typeof workerArguments;
}

export interface Launch {
  uid: number;
  memoryBytes: number;
  /** From `Sandboxes.directory`. */
  directory: string;
  /** bwrap's options for what this sandbox sees beyond the system. */
  mounts: string[];
  nodeArguments: string[];
  /** Without this, standard input and output lead nowhere. Standard error never leads anywhere. */
  streams?: boolean;
}

export interface Sandbox {
  channel: Duplex;
  stdin: Writable | null;
  stdout: Readable | null;
  /** Resolves when no process is left. */
  ended: Promise<{ outOfMemory: boolean }>;
  kill(): void;
}

const NODE = '/opt/holdfast/node';
const PROBE_MEMORY_BYTES = 256 * 2 ** 20;

/** Joins the control groups before anything else runs, and goes first if the whole pod runs out of memory. */
const JOIN_THEN_RUN = `while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift
echo 1000 >/proc/self/oom_score_adj; exec "$@"`;

/** What every sandbox has. Nothing else of the pod exists in one: no /sys, no device of the machine, no other mount. */
function systemOptions(): string[] {
  const top = ['/bin', '/lib', '/lib64'].flatMap((path) => {
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (!found) return [];
    return found.isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path];
  });
  return [
    ...['--unshare-net', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup'],
    ...['--die-with-parent', '--new-session', '--hostname', 'holdfast', '--chdir', '/', '--seccomp', '4'],
    ...['--cap-drop', 'ALL', '--cap-add', 'CAP_SETUID', '--cap-add', 'CAP_SETGID', '--cap-add', 'CAP_SETPCAP'],
    ...['--ro-bind', '/usr', '/usr', ...top, '--proc', '/proc', '--dev', '/dev'],
    ...['/etc', '/opt', '/opt/holdfast', '/run'].flatMap((path) => ['--dir', path]),
    ...['/etc/alternatives', '/etc/ld.so.cache'].flatMap((path) => ['--ro-bind-try', path, path]),
    ...['--ro-bind', process.execPath, NODE],
  ];
}

/** Runs Node as a holder, with nothing in reach but what the caller mounts. */
export class Sandboxes {
  readonly workerDirectory: string;
  readonly folderProgram: string;
  readonly workerArguments: typeof workerArguments;
  readonly #root: string;
  readonly #cgroups: Cgroups;
  readonly #system = systemOptions();
  readonly #running = new Set<Sandbox>();
  #made = 0;

  private constructor(options: SandboxOptions, cgroups: Cgroups) {
    this.workerDirectory = options.workerDirectory;
    this.folderProgram = options.folderProgram;
    this.workerArguments = options.workerArguments ?? workerArguments;
    this.#root = join(options.volume.memory, 'sandboxes');
    this.#cgroups = cgroups;
    mkdirSync(this.#root, { recursive: true, mode: 0o700 });
    writeFileSync(join(this.#root, 'seccomp'), seccompFilter());
  }

  /** Starts one empty sandbox, so that a pod that cannot have any says so before it takes a key. */
  static async prepare(options: SandboxOptions): Promise<Sandboxes> {
    try {
      const prefix = `holdfast-${hash('sha256', options.volume.memory).slice(0, 12)}-`;
      const sandboxes = new Sandboxes(options, await Cgroups.prepare(prefix));
      await sandboxes.#probe();
      return sandboxes;
    } catch (cause) {
      const message = 'No sandbox can start. The gateway needs bubblewrap, writable cgroups and a privileged pod.';
      throw new StorageError('SandboxUnavailable', message, cause);
    }
  }

  /** Memory for one sandbox. Disposing of it unmounts all that is below it. */
  async directory(): Promise<{ path: string } & AsyncDisposable> {
    const path = join(this.#root, String(++this.#made));
    await mountGuarded('tmpfs', 'sandbox', path, 'mode=0755');
    return { path, [Symbol.asyncDispose]: () => unmountAndRemove(path) };
  }

  async launch({ uid, memoryBytes, directory, mounts, nodeArguments, streams }: Launch): Promise<Sandbox> {
    writeFileSync(join(directory, 'passwd'), `holder:x:${uid}:${uid}::${sandboxPaths.scratch}:/bin/bash\n`);
    const cgroup = await this.#cgroups.create(String(++this.#made), memoryBytes);
    const command = [
      ...['bwrap', ...this.#system, ...mounts, '--ro-bind', join(directory, 'passwd'), '/etc/passwd'],
      ...['--perms', '1777', '--size', String(Math.floor(memoryBytes / 2)), '--tmpfs', sandboxPaths.scratch],
      ...['/usr/bin/setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', '--no-new-privs'],
      ...['--bounding-set=-all', '--inh-caps=-all', NODE, ...nodeArguments],
    ];
    const filter = openSync(join(this.#root, 'seccomp'), 'r');
    const standard = streams ? 'pipe' : 'ignore';
    const child = spawn('/bin/sh', ['-c', JOIN_THEN_RUN, 'sh', ...cgroup.doors, '--', ...command], {
      cwd: '/',
      env: { ...workerEnvironment, NODE_CHANNEL_FD: '3', NODE_CHANNEL_SERIALIZATION_MODE: 'json' },
      stdio: [standard, standard, 'ignore', 'pipe', filter],
    });
    closeSync(filter);
    const exited = new Promise((resolve) => child.once('exit', resolve).on('error', resolve));
    if (child.pid === undefined) {
      await cgroup.remove();
      throw new StorageError('SandboxUnavailable', 'The pod cannot start another process.');
    }
    // A process that dies with input unread resets its pipes.
    for (const stream of child.stdio) stream?.on('error', () => undefined);

    const sandbox: Sandbox = {
      channel: child.stdio[3] as Duplex,
      stdin: child.stdin,
      stdout: child.stdout,
      ended: exited.then(async () => {
        const outOfMemory = cgroup.ranOutOfMemory();
        await cgroup.remove();
        this.#running.delete(sandbox);
        return { outOfMemory };
      }),
      kill: () => child.kill('SIGKILL'),
    };
    this.#running.add(sandbox);
    return sandbox;
  }

  async close(): Promise<void> {
    const running = [...this.#running];
    for (const sandbox of running) sandbox.kill();
    await Promise.all(running.map(({ ended }) => ended));
  }

  async #probe(): Promise<void> {
    await using directory = await this.directory();
    const { stdout, ended } = await this.launch({
      uid: 65534,
      memoryBytes: PROBE_MEMORY_BYTES,
      directory: directory.path,
      mounts: [],
      nodeArguments: ['--version'],
      streams: true,
    });
    const [said] = await Promise.all([stdout?.toArray(), ended]);
    if (said?.join('').trim() !== process.version) throw new Error('Node did not start in the sandbox.');
  }
}
