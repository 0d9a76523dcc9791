import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, open, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { createCgroups, destroyCgroups } from './cgroups.ts';
import { serviceRange } from './control-plane-programs.ts';
import { canInstallDebianPackages, installDebianPackages } from './debian.ts';
import type { Driver } from './driver.ts';
import { listenOnLoopback } from './loopback.ts';
import { nodeAddress } from './node-programs.ts';
import { clusterDir, kubeconfigFile } from './paths.ts';
import { findOnPath, installTools } from './tools.ts';
import { detachAllVolumes } from './volumes.ts';
import { waitFor } from './wait.ts';

const pidFile = join(clusterDir, 'unshare.pid');
const entryScript = join(import.meta.dirname, 'enter-namespaces.sh');
const namespaces = ['--net', '--mount', '--pid', '--uts', '--ipc', '--cgroup'];
const debianPackages = [
  ...['containerd', 'containernetworking-plugins', 'catatonit'],
  ...['iproute2', 'nftables', 'iptables', 'conntrack', 'openssl', 'procps'],
];

export async function canMakeNamespaces(): Promise<boolean> {
  if (!canInstallDebianPackages() || !findOnPath('micromamba')) return false;
  return !(await execa({ reject: false })`unshare ${namespaces} --fork true`).failed;
}

/** The namespaces' first process, as the machine numbers it. */
export async function initPid(): Promise<string | undefined> {
  if (!existsSync(pidFile)) return undefined;
  const pid = await readFile(pidFile, 'utf8');
  const commandLine = await readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '');
  if (!commandLine.includes(entryScript)) return undefined;
  return (await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8')).trim() || undefined;
}

async function create(): Promise<void> {
  await installDebianPackages(debianPackages);
  await installTools('etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler');
  await installTools('kubelet', 'kube-proxy', 'runc', 'coredns');

  const logFile = join(clusterDir, 'logs/supervisor.log');
  await mkdir(join(clusterDir, 'logs'), { recursive: true });
  await using log = await open(logFile, 'a');
  const cgroups = await createCgroups();
  const { server } = await listenOnLoopback();

  // The cgroups are joined first, so that they become the new namespace's root.
  const joinCgroups = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';
  const hierarchies = cgroups.map(({ mountPoint, controllers }) => `${mountPoint}:${controllers}`).join(' ');
  const child = spawn(
    'sh',
    [
      ...['-c', joinCgroups, 'sh', ...cgroups.map(({ path }) => path), '--'],
      ...['unshare', ...namespaces, '--fork', '--kill-child', '--mount-proc', '--propagation=private'],
      ...['sh', entryScript, clusterDir, hierarchies, nodeAddress, serviceRange],
      ...[process.execPath, join(import.meta.dirname, 'supervisor.ts')],
    ],
    { detached: true, stdio: ['ignore', log.fd, log.fd, 'ipc'], env: { PATH: process.env.PATH, HOME: clusterDir } },
  );
  child.unref();
  child.send('listen', server, () => server.close());
  await writeFile(pidFile, String(child.pid));

  await waitFor('the kubeconfig', () => existsSync(kubeconfigFile) || child.exitCode !== null);
  if (child.exitCode !== null) throw new Error(`The cluster did not start:\n${await readFile(logFile, 'utf8')}`);
}

export const namespaceCluster: Driver = {
  builder: 'buildah',
  isolated: true,
  isRunning: async () => (await initPid()) !== undefined,
  create,
  async destroy() {
    await destroyCgroups();
    await detachAllVolumes(execa);
  },
  async nodeShell() {
    const pid = await initPid();
    if (!pid) throw new Error('The local cluster is not running. Start it with `make up`.');
    return ['nsenter', '--target', pid, ...namespaces];
  },
};
