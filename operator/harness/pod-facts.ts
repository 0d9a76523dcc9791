import type { HolderState } from '../../gateway/api/state.ts';
import type { PodView } from '../cache/workload-views.ts';
import { residentsOf } from '../holder/placement.ts';
import { keyOf } from '../kit/resource.ts';
import type { PodLink } from '../pods/pod-link.ts';
import type { World } from '../world.ts';
import type { PodFacts } from './rollout.ts';

export function podFactsOf(pod: PodView, revision: string, world: World): PodFacts {
  const link = world.links.get(keyOf(pod));
  const residents = residentsOf(world.claimOf(pod), world);
  const base = { name: pod.name, outdated: pod.revision !== revision };
  if (!link?.serving) {
    const contact = link && !link.trouble ? 'pending' : pod.ready ? 'cutOff' : 'down';
    return {
      ...base,
      contact,
      settled: false,
      uncopied: contact === 'cutOff' ? residents.length : 0,
      draining: false,
      busy: false,
    };
  }

  const { mirror } = link;
  const holders = [...mirror.holders.values()];

  return {
    ...base,
    contact: 'serving',
    settled:
      residents.every(([key]) => mirror.holders.has(key)) &&
      holders.every(({ phase, movingTo, reclaiming }) => !movingTo && (phase === 'Consented' || !reclaiming)),
    uncopied: holders.filter((state) => isUncopied(state, link, world)).length,
    draining: mirror.pod?.draining ?? false,
    // Queued runs do not count: a draining pod starts none.
    busy: (mirror.pod?.running ?? 0) > 0,
  };
}

/** A copy is in its keeper's memory, so it counts only while that very boot answers. */
export function liveCopyOf({ copy }: HolderState, { pod }: PodLink, world: World): string | undefined {
  const key = `${pod.namespace}/${copy?.pod}`;
  const keeper = world.links.get(key);
  const live = keeper?.connected && keeper.mirror.cursor?.boot === copy?.boot && !world.caches.pods.get(key)?.deleting;
  return live ? copy?.pod : undefined;
}

export function isUncopied(state: HolderState, link: PodLink, world: World): boolean {
  return (state.phase === 'Consented' || state.phase === 'RolledBack') && !liveCopyOf(state, link, world);
}
