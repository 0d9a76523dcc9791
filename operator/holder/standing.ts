import type { HolderState } from '../../gateway/api/state.ts';
import type { HolderView } from '../cache/holder-view.ts';
import { progressing, ready, stalled, type Verdict } from '../kit/conditions.ts';
import type { PodLink } from '../pods/pod-link.ts';
import type { World } from '../world.ts';
import { placementsOf, vacanciesIn } from './placement.ts';

/** A holder is served by a pod, or `obstacle` says why not. Neither is set in the moment before that is known. */
export type Standing =
  | { link: PodLink; state: HolderState; obstacle?: undefined }
  | { link?: undefined; state?: undefined; obstacle?: Verdict };

export function standingOf(holder: HolderView, world: World): Standing {
  const harness = world.caches.harnesses.get(holder.harnessKey);
  if (!harness) return { obstacle: progressing('HarnessNotFound') };
  const owner = world.holderOfFolder(holder.folderKey);
  if (owner !== holder) return { obstacle: owner && stalled('DuplicateKey', `It is ${owner.name}.`) };

  const [home] = placementsOf(holder, world);
  if (holder.purge) return { obstacle: home ? progressing('Purging') : ready('Purged') };
  if (!home) {
    const { replicas, holdersPerPod } = harness.spec;
    const crowded = world.caches.holders.groupSize(holder.harnessKey) > replicas * holdersPerPod;
    return {
      obstacle: crowded && vacanciesIn(harness, world).length === 0 ? stalled('HarnessFull') : progressing('Placing'),
    };
  }

  const link = world.linkTo(holder.harnessKey, home.ordinal);
  if (!link) return { obstacle: progressing('PodsStarting') };
  if (link.trouble) return { obstacle: progressing(link.trouble) };
  const state = link.serving ? link.mirror.holders.get(holder.publicKey) : undefined;
  if (state?.reclaiming && state.phase !== 'Consented') return { obstacle: progressing('Reclaiming') };
  return state ? { link, state } : {};
}

/** Whether the pod has the Holder's present pause and limits. */
export function isCurrent({ paused, limits }: HolderState, holder: HolderView): boolean {
  return (
    paused === holder.paused &&
    limits.runsPerDay === holder.limits.runsPerDay &&
    limits.tokensPerDay === holder.limits.tokensPerDay
  );
}

export function phaseVerdict({ phase }: HolderState): Verdict {
  switch (phase) {
    case 'Consented':
      return ready();
    case 'RecordDamaged':
    case 'RecordTooNew':
    case 'FolderMissing':
      return stalled(phase);
    case 'Moving':
    case 'Moved':
      return progressing('Moving');
    default:
      return ready(phase);
  }
}
