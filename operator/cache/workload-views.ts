import type { V1PersistentVolumeClaim, V1Pod, V1StatefulSet } from '@kubernetes/client-node';
import { labels } from '../../crds/annotations.ts';
import type { Reason } from '../../crds/reasons.ts';
import { placementsIn, type Entry } from '../holder/placement-record.ts';
import { cachedOf, type Cached, type Served } from '../kit/resource.ts';
import { ordinalIn, VOLUME } from '../names.ts';

/** A digest of the pod template, on the template itself and so on each pod made from it. */
export const REVISION_ANNOTATION = 'holdfast.dev/revision';

export type RawPod = Served & Omit<V1Pod, 'metadata'>;
export type RawClaim = Served & Omit<V1PersistentVolumeClaim, 'metadata'>;
export type RawStatefulSet = Served & Omit<V1StatefulSet, 'metadata'>;

export interface ChildView extends Cached {
  harnessKey: string;
  ownerUid: string | undefined;
  deleting: boolean;
}

export interface PodView extends ChildView {
  ordinal: number | undefined;
  ip: string | undefined;
  ready: boolean;
  revision: string | undefined;
  /** What Kubernetes knows about why it does not run. */
  trouble: Reason | undefined;
}

export interface ClaimView extends ChildView {
  ordinal: number | undefined;
  size: string;
  bound: boolean;
  placements: Map<string, Entry>;
}

export interface StatefulSetView extends ChildView {
  generation: number;
  observed: boolean;
  replicas: number;
  revision: string | undefined;
  claimTemplates: V1PersistentVolumeClaim[] | undefined;
}

const harnessOf = ({ metadata }: Served) => metadata.labels?.[labels.harness] ?? '';

export function childView(raw: Served): ChildView {
  const { metadata } = raw;
  return {
    ...cachedOf(metadata),
    harnessKey: `${metadata.namespace}/${harnessOf(raw)}`,
    ownerUid: metadata.ownerReferences?.[0]?.uid,
    deleting: metadata.deletionTimestamp !== undefined,
  };
}

export function podView(raw: RawPod): PodView {
  const { metadata, spec, status } = raw;
  // The address of a finished pod may be another's by now, and that of a host-network pod is the node's.
  const addressable = status?.phase !== 'Succeeded' && status?.phase !== 'Failed' && !spec?.hostNetwork;
  return {
    ...childView(raw),
    ordinal: ordinalIn(metadata.name, harnessOf(raw)),
    ip: addressable ? status?.podIP : undefined,
    ready: status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false,
    revision: metadata.annotations?.[REVISION_ANNOTATION],
    trouble: troubleOf(raw),
  };
}

function troubleOf({ status }: RawPod): Reason | undefined {
  if (status?.conditions?.some(({ reason }) => reason === 'Unschedulable')) return 'PodUnschedulable';
  const waiting = status?.containerStatuses?.[0]?.state?.waiting?.reason;
  if (waiting === undefined || waiting === 'ContainerCreating') return undefined;
  return waiting.includes('Image') ? 'ImageUnavailable' : 'PodCrashing';
}

export function claimView(raw: RawClaim): ClaimView {
  return {
    ...childView(raw),
    ordinal: ordinalIn(raw.metadata.name, `${VOLUME}-${harnessOf(raw)}`),
    size: raw.spec?.resources?.requests?.storage ?? '0',
    bound: raw.status?.phase === 'Bound',
    placements: placementsIn(raw.metadata.annotations),
  };
}

export function statefulSetView(raw: RawStatefulSet): StatefulSetView {
  return {
    ...childView(raw),
    generation: raw.metadata.generation ?? 0,
    observed: raw.status?.observedGeneration === raw.metadata.generation,
    replicas: raw.spec?.replicas ?? 0,
    revision: raw.spec?.template.metadata?.annotations?.[REVISION_ANNOTATION],
    claimTemplates: raw.spec?.volumeClaimTemplates,
  };
}
