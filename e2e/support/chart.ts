import { join } from 'node:path';
import { runtimeClassName } from '../cluster/cluster.ts';
import type { Kubectl } from '../cluster/kubectl.ts';
import { checkout } from '../cluster/paths.ts';

const chart = join(checkout, 'charts/holdfast');
const release = 'holdfast';

/** Installs or upgrades an operator that watches its own namespace alone, so that several can share the cluster. */
export async function installChart(
  kubectl: Kubectl,
  { namespace, image, values = {} }: { namespace: string; image: string; values?: object },
): Promise<void> {
  const [repository, digest] = image.split('@');
  const local = {
    image: { repository, digest, pullPolicy: 'Never' },
    replicas: 1,
    relay: { replicas: 1 },
    allowedRuntimeClasses: [runtimeClassName],
    allowSimulated: true,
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
  await kubectl.spawn('helm', ['upgrade', release, chart, ...flags], { input: JSON.stringify(local) });
  await kubectl.run('wait', '--for=condition=Established', 'crd', '--all');
}

export async function uninstallChart(kubectl: Kubectl): Promise<void> {
  await kubectl.helm('uninstall', release, '--ignore-not-found');
}
