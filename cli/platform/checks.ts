import type { V1Deployment, V1Namespace, V1Node, V1RuntimeClass, V1StorageClass } from '@kubernetes/client-node';
import type { Platform } from '../../crds/peer-pin.ts';
import type { Cluster } from '../kube/cluster.ts';
import { HOLDFAST_API } from '../kube/resources.ts';
import { findInstalled } from './installation.ts';

/** What a harness would ask of the cluster. */
export interface Needs {
  platform: Platform;
  runtimeClass: string | undefined;
  storageClass: string | undefined;
  nodeSelector: Record<string, string> | undefined;
}

export interface Finding {
  result: 'ok' | 'warning' | 'failed';
  detail: string;
}

const ok = (detail: string): Finding => ({ result: 'ok', detail });
const warning = (detail: string): Finding => ({ result: 'warning', detail });
const failed = (detail: string): Finding => ({ result: 'failed', detail });

const teeLabels = { snp: 'amd.feature.node.kubernetes.io/snp', tdx: 'intel.feature.node.kubernetes.io/tdx' };
const DEFAULT_CLASS = 'storageclass.kubernetes.io/is-default-class';
const ENFORCED_LEVEL = 'pod-security.kubernetes.io/enforce';
const fileOnlyProvisioners = /local-path|hostpath|nfs|efs\.csi|file\.csi\.azure|filestore|cephfs/i;

export const checks: Record<string, (cluster: Cluster, needs: Needs) => Promise<Finding>> = {
  async Resources(cluster) {
    const served = await cluster.find<{ resources: { name: string }[] }>(HOLDFAST_API);
    const missing = ['harnesses', 'holders', 'agents'].filter(
      (plural) => !served?.resources.some(({ name }) => name === plural),
    );
    return missing.length === 0
      ? ok('The three CRDs are served.')
      : failed(`There is no CRD for ${missing.join(', ')}. Install the chart.`);
  },

  async Operator(cluster) {
    const operators = await findInstalled<V1Deployment>(cluster, '/apis/apps/v1', 'deployments', 'holdfast-operator');
    const running = operators.find(({ status }) => status?.availableReplicas);
    if (running)
      return ok(`${running.status?.availableReplicas} available in namespace ${running.metadata?.namespace}.`);
    return failed(
      operators.length > 0
        ? "No replica is available. See the operator's logs."
        : 'None is installed. Install the chart.',
    );
  },

  async 'Runtime class'(cluster, { runtimeClass, platform }) {
    const found = await findRuntimeClass(cluster, runtimeClass);
    if (!found) {
      const problem = runtimeClass
        ? `There is no RuntimeClass ${runtimeClass}.`
        : 'None is named, and no SEV-SNP or TDX class exists.';
      return failed(`${problem} Install Confidential Containers, or name another with --runtime-class.`);
    }
    const detail = `${runtimeClass} has the handler ${found.handler}.`;
    return platform === 'simulated'
      ? warning(`${detail} The platform is simulated: nothing is protected from the host.`)
      : ok(detail);
  },

  async Nodes(cluster, { runtimeClass, platform, nodeSelector }) {
    const wanted = {
      ...(platform !== 'simulated' && { [teeLabels[platform]]: 'true' }),
      ...(await findRuntimeClass(cluster, runtimeClass))?.scheduling?.nodeSelector,
      ...nodeSelector,
    };
    const selector = Object.entries(wanted)
      .map((pair) => pair.join('='))
      .join(',');
    const usable = (await cluster.list<V1Node>('/api/v1/nodes', selector)).filter(
      ({ spec, status }) =>
        !spec?.unschedulable &&
        status?.conditions?.some(({ type, status: holds }) => type === 'Ready' && holds === 'True'),
    );
    const labelled = selector && ` with ${selector}`;
    if (usable.length === 0) return failed(`There is no ready node${labelled}.`);
    const old = usable.find(({ status }) => status?.nodeInfo?.containerRuntimeVersion.startsWith('containerd://1.'));
    if (old && platform !== 'simulated') {
      return failed(
        `Node ${old.metadata?.name} runs containerd 1, which renames images, so the guest's policy refuses them. Upgrade to 2.0 or later.`,
      );
    }
    if (usable.length === 1)
      return warning(`There is one ready node${labelled}. When it restarts, every holder's wallet is needed.`);
    return ok(`There are ${usable.length} ready nodes${labelled}.`);
  },

  async 'Block storage'(cluster, { storageClass }) {
    const found = (await cluster.list<V1StorageClass>('/apis/storage.k8s.io/v1/storageclasses')).find(({ metadata }) =>
      storageClass ? metadata?.name === storageClass : metadata?.annotations?.[DEFAULT_CLASS] === 'true',
    );
    if (!found)
      return failed(
        `There is no ${storageClass ? `StorageClass ${storageClass}` : 'default StorageClass'}. Name one that provides block volumes.`,
      );
    const detail = `${found.metadata?.name} (${found.provisioner})`;
    if (fileOnlyProvisioners.test(found.provisioner))
      return failed(`${detail} provides file systems. Name a class that provides block volumes.`);
    if (found.reclaimPolicy !== 'Retain') {
      return warning(
        `${detail} deletes a volume with its claim, so deleting the namespace would destroy every folder. Name a class with reclaimPolicy: Retain.`,
      );
    }
    return ok(
      `${detail} exists${found.allowVolumeExpansion ? '' : ', and cannot grow a volume'}. --probe tries a block volume.`,
    );
  },

  async 'Pod Security'(cluster) {
    const { namespace } = cluster;
    const level = (await cluster.get<V1Namespace>(`/api/v1/namespaces/${namespace}`)).metadata?.labels?.[
      ENFORCED_LEVEL
    ];
    if (level === 'privileged') return ok(`Namespace ${namespace} admits privileged pods.`);
    const fix = `A harness pod is privileged inside its VM: kubectl label --overwrite namespace ${namespace} ${ENFORCED_LEVEL}=privileged`;
    return level
      ? failed(`Namespace ${namespace} enforces ${level}. ${fix}`)
      : warning(`Namespace ${namespace} follows the cluster's default. ${fix}`);
  },
};

export const RUNTIME_CLASSES = '/apis/node.k8s.io/v1/runtimeclasses';

async function findRuntimeClass(cluster: Cluster, name: string | undefined): Promise<V1RuntimeClass | undefined> {
  return name ? cluster.find<V1RuntimeClass>(`${RUNTIME_CLASSES}/${encodeURIComponent(name)}`) : undefined;
}
