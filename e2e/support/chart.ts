import { join } from 'node:path';
import { runtimeClassName } from '../cluster/cluster.ts';
import type { Kubectl } from '../cluster/kubectl.ts';
import { checkout } from '../cluster/paths.ts';

interface Release {
  namespace: string;
  image: string;
  values?: object;
  packageRoot?: string;
}

/** Installs or upgrades an operator that watches its own namespace alone, so that several can share the cluster. */
export async function installChart(
  kubectl: Kubectl,
  { namespace, image, values = {}, packageRoot = checkout }: Release,
): Promise<void> {
  const [repository, digest] = image.split('@');
  const local = {
    image: { repository, digest, pullPolicy: 'Never' },
    replicas: 1,
    relay: { replicas: 1 },
    allowedRuntimeClasses: [runtimeClassName],
    allowSimulated: true,
    // Simulated pods need none. Should the operator ask all the same, it asks inside the namespace.
    collateral: { amdUrl: 'http://collateral', intelUrl: 'http://collateral' },
    watchNamespaces: [namespace],
  };
  // The CRDs belong to whichever release came last. They outlive it.
  const flags = [
    '--install',
    '--take-ownership',
    '--force-conflicts',
    '--values=-',
    `--set-json=${JSON.stringify(values)}`,
  ];
  await kubectl.spawn('helm', ['upgrade', 'holdfast', join(packageRoot, 'charts/holdfast'), ...flags], {
    input: JSON.stringify(local),
  });
  await kubectl.run('wait', '--for=condition=Established', 'crd', '--all');
}

export async function uninstallChart(kubectl: Kubectl): Promise<void> {
  await kubectl.helm('uninstall', 'holdfast', '--wait');
}
