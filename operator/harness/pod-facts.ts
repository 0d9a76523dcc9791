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
  const queued = ({ holder }: HolderState) =>
    mirror.agentsOf(holder).some(({ activeRun }) => activeRun?.phase === 'Queued');
  return {
    ...base,
    contact: 'serving',
    settled:
      residents.every(([key]) => mirror.holders.has(key)) &&
      holders.every(({ phase, reclaiming }) => phase === 'Consented' || (phase !== 'Moving' && !reclaiming)),
    uncopied: holders.filter((state) => isUncopied(state, link, world)).length,
    draining: mirror.pod?.draining ?? false,
    // A run that waits for a peer could wait for ever, and has no timeout to end it.
    busy: (mirror.pod?.running ?? 0) > 0 || holders.some(queued),
  };
}

export function isUncopied({ phase, copy }: HolderState, { pod }: PodLink, world: World): boolean {
  if (phase !== 'Consented' && phase !== 'RolledBack') return false;
  const key = `${pod.namespace}/${copy?.pod}`;
  const keeper = world.links.get(key);
  return (
    !keeper?.connected || keeper.mirror.cursor?.boot !== copy?.boot || world.caches.pods.get(key)?.deleting === true
  );
}
