import { spawn } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import type { Driver } from './driver.ts';
import { kubeconfigFile } from './paths.ts';
import { installTools, toolPath } from './tools.ts';
import { detachAllVolumes, volumesDir } from './volumes.ts';

const name = 'holdfast';
const container = `${name}-control-plane`;
const nodeShell: [string, ...string[]] = ['docker', 'exec', '--interactive', container];

export async function hasDockerEngine(): Promise<boolean> {
  return !(await execa({ reject: false, timeout: 20_000 })`docker info`).failed;
}

async function isRunning(): Promise<boolean> {
  return (await execa`docker ps --quiet --filter name=^${container}$`).stdout !== '';
}

export const kindCluster: Driver = {
  builder: 'docker',
  isolated: false,
  isRunning,
  nodeShell: () => Promise.resolve(nodeShell),
  async create() {
    await installTools('kind');
    await mkdir(volumesDir, { recursive: true });
    // /dev, so that the node sees loop devices made after it started.
    const extraMounts = ['/dev', volumesDir].map((path) => ({ hostPath: path, containerPath: path }));
    const nodes = [{ role: 'control-plane', extraMounts }];
    const input = JSON.stringify({ apiVersion: 'kind.x-k8s.io/v1alpha4', kind: 'Cluster', nodes });
    await execa({ input })`${toolPath('kind')} create cluster --name ${name} --config - --kubeconfig ${kubeconfigFile}`;
    await execa`${toolPath('kubectl')} --kubeconfig ${kubeconfigFile} delete storageclass standard`;
    const provisioner = [join(import.meta.dirname, 'provisioner.ts'), kubeconfigFile, ...nodeShell];
    spawn(process.execPath, provisioner, { detached: true, stdio: 'ignore' }).unref();
  },
  async destroy() {
    await installTools('kind');
    if (await isRunning()) await detachAllVolumes((file, args) => execa`${nodeShell} ${file} ${args}`);
    await execa`${toolPath('kind')} delete cluster --name ${name} --kubeconfig ${kubeconfigFile}`;
  },
};
