import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { labels } from '../../crds/annotations.ts';
import { digestOf } from '../../crds/digest.ts';
import type { Harness } from '../../crds/harness.ts';
import { podSizeOf } from '../../crds/pod-size.ts';
import { INITDATA_ANNOTATION, measuredPod } from '../../egress/identity/measured-pod.ts';
import { REVISION_ANNOTATION } from '../cache/workload-views.ts';
import { claimName, VOLUME } from '../names.ts';
import { ownedBy, resources } from '../resources.ts';

export interface HarnessInput {
  name: string;
  uid: string;
  spec: Harness['spec'];
}

// A Harness's own labels are never copied: Argo CD would take the children for its own, and prune them.
const selectorOf = ({ name }: HarnessInput) => ({ [labels.harness]: name });

function ownedMetadata(harness: HarnessInput) {
  return {
    name: harness.name,
    labels: { ...selectorOf(harness), 'app.kubernetes.io/managed-by': 'holdfast' },
    ownerReferences: ownedBy(resources.harnesses, harness),
  };
}

export function podTemplateOf(
  harness: HarnessInput,
  { operatorKey, runtimeClassName }: { operatorKey: string; runtimeClassName: string },
) {
  const { runtime, signature, pod } = harness.spec;
  const measured = measuredPod(
    { role: 'runtime', runtime },
    { signature, variables: { HOLDFAST_OPERATOR_KEY: { value: operatorKey } } },
  );
  const amounts = podSizeOf(harness.spec);
  const podLabels = { 'app.kubernetes.io/name': 'holdfast-harness', ...pod.labels, ...selectorOf(harness) };
  const spec = {
    ...measured.spec,
    containers: measured.spec.containers.map((container) => ({
      ...container,
      resources: { requests: amounts, limits: amounts },
    })),
    runtimeClassName,

    nodeSelector: pod.nodeSelector,
    tolerations: pod.tolerations,
    affinity: pod.affinity,
    imagePullSecrets: pod.imagePullSecrets,
    topologySpreadConstraints: ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].map((topologyKey) => ({
      topologyKey,
      maxSkew: 1,
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector: { matchLabels: selectorOf(harness) },
    })),
  };
  // By identity, not by its gzipped text, which may differ between releases of zlib and would roll every pod.
  const revision = digestOf([
    podLabels,
    { ...measured.annotations, [INITDATA_ANNOTATION]: measured.identity },
    spec,
  ]).slice(0, 16);
  const metadata = { labels: podLabels, annotations: { ...measured.annotations, [REVISION_ANNOTATION]: revision } };
  return { identity: measured.identity, revision, template: { metadata, spec } };
}

export type PodTemplate = ReturnType<typeof podTemplateOf>;

/** No owner and no tracking label, and marked against pruning: nothing that goes away takes a volume with it. */
export function claimOf(harness: HarnessInput, ordinal?: number) {
  const { size, storageClassName } = harness.spec.storage;
  return {
    metadata: {
      name: ordinal === undefined ? VOLUME : claimName(harness.name, ordinal),
      labels: selectorOf(harness),
      annotations: {
        'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
        'kustomize.toolkit.fluxcd.io/prune': 'disabled',
        'helm.sh/resource-policy': 'keep',
      },
    },
    spec: {
      accessModes: ['ReadWriteOnce'],
      volumeMode: 'Block',
      storageClassName,
      resources: { requests: { storage: size } },
    },
  };
}

/** Claim templates cannot change, so an existing StatefulSet keeps its own. The operator makes and grows the claims. */
export function statefulSetOf(
  harness: HarnessInput,
  { template }: PodTemplate,
  replicas: number,
  claimTemplates: V1PersistentVolumeClaim[] = [claimOf(harness)],
) {
  return {
    metadata: ownedMetadata(harness),
    spec: {
      replicas,
      serviceName: '',
      selector: { matchLabels: selectorOf(harness) },
      podManagementPolicy: 'Parallel',
      updateStrategy: { type: 'OnDelete' },
      revisionHistoryLimit: 2,
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
      template,
      volumeClaimTemplates: claimTemplates,
    },
  };
}

/** Each consent lives on two pods, so only one may be evicted at a time. */
export function budgetOf(harness: HarnessInput) {
  return {
    metadata: ownedMetadata(harness),
    spec: {
      maxUnavailable: 1,
      unhealthyPodEvictionPolicy: 'AlwaysAllow',
      selector: { matchLabels: selectorOf(harness) },
    },
  };
}
