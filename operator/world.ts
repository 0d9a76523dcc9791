import type { CollateralSource } from '../egress/evidence/collateral-source.ts';
import type { Caches } from './cache/caches.ts';
import type { HolderView } from './cache/holder-view.ts';
import { oldest } from './cache/user-object.ts';
import type { ClaimView } from './cache/workload-views.ts';
import type { EventRecorder } from './kit/events.ts';
import type { Kit } from './kit/kit.ts';
import { keyOf, type ObjectRef } from './kit/resource.ts';
import type { RunMetrics } from './metrics/run-metrics.ts';
import { VOLUME } from './names.ts';
import type { PodLink } from './pods/pod-link.ts';

export interface Settings {
  allowedRuntimeClasses: string[];
  allowSimulated: boolean;
  operatorKey: string;
}

interface Parts {
  kit: Kit;
  caches: Caches;
  settings: Settings;
  events: EventRecorder;
  metrics: RunMetrics;
  collateral: CollateralSource;
  shipsLedgers: boolean;
  /** Reconciles all that depends on whether this pod serves. */
  wakePod: (pod: ObjectRef & { harnessKey: string }) => void;
}

/** All that a reconciler may know and use during one term as leader. */
export function worldOf(parts: Parts) {
  const { holders, pods, claims } = parts.caches;
  const links = new Map<string, PodLink>();
  return {
    ...parts,
    /** By the pod's key. */
    links,

    linksOf: (harnessKey: string): PodLink[] => pods.group(harnessKey).flatMap((pod) => links.get(keyOf(pod)) ?? []),

    linkTo: (harnessKey: string, ordinal: number): PodLink | undefined => links.get(`${harnessKey}-${ordinal}`),

    claimOf: ({ namespace, name }: ObjectRef): ClaimView | undefined => claims.get(`${namespace}/${VOLUME}-${name}`),

    holderOfFolder: (folderKey: string): HolderView | undefined =>
      oldest(holders.group(folderKey).filter(({ deleting }) => !deleting)),
  };
}

export type World = ReturnType<typeof worldOf>;
