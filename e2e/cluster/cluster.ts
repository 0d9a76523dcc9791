import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { execa, type Options } from 'execa';
import type { Driver } from './driver.ts';
import { hasDockerEngine, kindCluster } from './kind.ts';
import { Kubectl } from './kubectl.ts';
import { withLock } from './lock.ts';
import { canMakeNamespaces, namespaceCluster } from './namespaces.ts';
import { clusterDir, kubeconfigFile, stateDir } from './paths.ts';
import { step } from './progress.ts';
import { installTools } from './tools.ts';
import { backingFile, removeVolume, storageClassName } from './volumes.ts';
import { waitFor } from './wait.ts';

/** An alias for runc: it tests the wiring, and isolates nothing. */
export const runtimeClassName = 'kata';

const drivers = { kind: kindCluster, namespaces: namespaceCluster };
type DriverName = keyof typeof drivers;
const driverFile = join(clusterDir, 'driver');

const clusterObjects = [
  { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: runtimeClassName }, handler: 'runc' },
  {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: storageClassName, annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'holdfast.dev/local-loop',
    reclaimPolicy: 'Retain',
    allowVolumeExpansion: true,
  },
];

async function driverName(): Promise<DriverName> {
  if (existsSync(driverFile)) return (await readFile(driverFile, 'utf8')) as DriverName;
  if (await hasDockerEngine()) return 'kind';
  if (await canMakeNamespaces()) return 'namespaces';
  throw new Error(
    'This machine cannot run the local cluster. Start a Docker engine (`docker info` must succeed), ' +
      'or run as root on Debian or Ubuntu with micromamba on PATH and permission to make namespaces.',
  );
}

export async function machineDriver(): Promise<Driver> {
  return drivers[await driverName()];
}

/** The checkout's local cluster, of either kind. */
export class Cluster {
  readonly kubectl = new Kubectl(kubeconfigFile);
  readonly driver: Driver;

  constructor(driver: Driver) {
    this.driver = driver;
  }

  readonly onNode = async (program: string, args: string[], input: Pick<Options, 'input' | 'inputFile'> = {}) =>
    execa(input)`${await this.driver.nodeShell()} ${program} ${args}`;

  /** Kills the API server, and resolves when another has taken its place. */
  async restartApiServer(): Promise<void> {
    const { stdout: pid } = await this.onNode('pgrep', ['--exact', 'kube-apiserver']);
    await this.onNode('kill', ['-KILL', pid]);
    await waitFor(
      'a new API server',
      async () => (await this.onNode('pgrep', ['--exact', 'kube-apiserver'])).stdout !== pid,
    );
    await this.kubectl.waitForApiServer();
  }

  /** The claim's whole device as an ordinary file, with what its pod has written so far. Grow it through the claim. */
  async volumeFile(namespace: string, claim: string): Promise<string> {
    const { spec } = await this.kubectl.get<V1PersistentVolumeClaim>(`pvc/${claim}`, '--namespace', namespace);
    if (!spec?.volumeName) throw new Error(`The claim ${namespace}/${claim} is not bound.`);
    return backingFile(spec.volumeName);
  }

  /** Deletes the namespace, and the volumes that its claims leave behind. */
  async deleteNamespace(namespace: string): Promise<void> {
    const remove = (...args: string[]) => this.kubectl.run('delete', '--ignore-not-found', ...args);
    if (await remove('namespace', namespace, '--wait=false')) {
      await remove('pods', '--all', '--namespace', namespace, '--grace-period=1', '--wait=false');
      await remove('namespace', namespace, '--timeout=120s');
    }
    const names = `--output=jsonpath={.items[?(@.spec.claimRef.namespace=="${namespace}")].metadata.name}`;
    for (const volume of (await this.kubectl.run('get', 'pv', names)).match(/\S+/g) ?? []) {
      await this.kubectl.run('delete', 'pv', volume, '--wait=false');
      await removeVolume(this.onNode, volume);
    }
  }
}

async function destroy(driver: Driver): Promise<void> {
  await driver.destroy();
  for (const path of [kubeconfigFile, `${kubeconfigFile}.cache`, clusterDir])
    await rm(path, { recursive: true, force: true });
}

/** Starts the cluster unless it is running, clearing away the remains of one that crashed. */
export async function clusterUp(): Promise<Cluster> {
  return withLock(join(stateDir, 'cluster'), async () => {
    const name = await driverName();
    const cluster = new Cluster(drivers[name]);
    const readyFile = join(clusterDir, 'ready');
    if (existsSync(readyFile) && (await cluster.driver.isRunning())) return cluster;

    await installTools('kubectl', 'helm');
    await step(`Starting Kubernetes (${name})`, async () => {
      await destroy(cluster.driver);
      await mkdir(clusterDir, { recursive: true });
      await writeFile(driverFile, name);
      await cluster.driver.create();
      const { kubectl } = cluster;
      await kubectl.waitForApiServer();
      await kubectl.apply(clusterObjects);
      await waitFor('the node', () => kubectl.run('wait', 'node', '--all', '--for=condition=Ready'));
      await writeFile(readyFile, '');
    });
    return cluster;
  });
}

export async function clusterDown(): Promise<void> {
  await withLock(join(stateDir, 'cluster'), async () => {
    if (existsSync(driverFile)) await destroy(await machineDriver());
    // Its processes are found without any record, in case .holdfast was deleted under them.
    else if (await canMakeNamespaces()) await destroy(namespaceCluster);
  });
}
