// Gives each claim of the default storage class a blank loop device, and grows it when the claim grows.
// usage: provisioner.ts KUBECONFIG [NODE SHELL...]
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { execa } from 'execa';
import { parseQuantity } from '../../crds/quantity.ts';
import { Kubectl } from './kubectl.ts';
import { attachVolume, storageClassName, type RunOnNode } from './volumes.ts';

const [kubeconfig = '', ...nodeShell] = process.argv.slice(2);
const kubectl = new Kubectl(kubeconfig);
const onNode: RunOnNode = (program, args) => execa`${nodeShell} ${program} ${args}`;

async function provision({ metadata = {}, spec, status }: V1PersistentVolumeClaim): Promise<void> {
  const { name, namespace = '', uid, deletionTimestamp } = metadata;
  const storage = spec?.resources?.requests?.storage;
  if (spec?.storageClassName !== storageClassName || deletionTimestamp || !storage) return;
  if (status?.capacity?.storage && parseQuantity(status.capacity.storage) >= parseQuantity(storage)) return;

  const capacity = { storage };
  if (status?.phase === 'Bound' && spec.volumeName) {
    await attachVolume(onNode, spec.volumeName, parseQuantity(storage));
    await kubectl.patch(`persistentvolume/${spec.volumeName}`, { spec: { capacity } });
    await kubectl.patch(`pvc/${name}`, { status: { capacity } }, '--subresource=status', '--namespace', namespace);
  } else if (!spec.volumeName) {
    const volume = `pvc-${uid}`;
    const anyNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'Exists' }] };
    await kubectl.apply([
      {
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: volume },
        spec: {
          capacity,
          storageClassName,
          accessModes: spec.accessModes,
          volumeMode: spec.volumeMode,
          persistentVolumeReclaimPolicy: 'Retain',
          claimRef: { name, namespace, uid },
          local: { path: await attachVolume(onNode, volume, parseQuantity(storage)) },
          nodeAffinity: { required: { nodeSelectorTerms: [anyNode] } },
        },
      },
    ]);
  }
}

while (existsSync(kubeconfig)) {
  const watch = ['get', 'pvc', '--all-namespaces', '--watch', '--output=jsonpath={@}{"\\n"}'];
  try {
    for await (const line of kubectl.spawn('kubectl', watch))
      await provision(JSON.parse(line) as V1PersistentVolumeClaim);
  } catch (error) {
    console.error(error);
    await sleep(1000);
  }
}
