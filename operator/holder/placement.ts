import type { HarnessView } from '../cache/harness-view.ts';
import { folderKeyOf, type HolderView } from '../cache/holder-view.ts';
import type { ClaimView, RawClaim } from '../cache/workload-views.ts';
import { keyOf } from '../kit/resource.ts';
import type { PodLink } from '../pods/pod-link.ts';
import { resources } from '../resources.ts';
import type { World } from '../world.ts';
import { placementPatch, type Entry } from './placement-record.ts';

export interface Placement extends Entry {
  claim: ClaimView;
  ordinal: number;
}

/** Home first. Any others are what a move left behind. */
export function placementsOf({ harnessKey, publicKey }: HolderView, world: World): Placement[] {
  const found: Placement[] = [];
  for (const claim of world.caches.claims.group(harnessKey)) {
    const entry = claim.placements.get(publicKey);
    if (entry && claim.ordinal !== undefined)
      found.push({ epoch: entry.epoch, to: entry.to, claim, ordinal: claim.ordinal });
  }
  return found.sort((a, b) => b.epoch - a.epoch || a.ordinal - b.ordinal);
}

export function claimAt(harnessKey: string, ordinal: number, world: World): ClaimView | undefined {
  return world.caches.claims.group(harnessKey).find((claim) => claim.ordinal === ordinal && !claim.deleting);
}

export async function record(
  holder: HolderView,
  claim: ClaimView,
  entry: Entry | undefined,
  world: World,
): Promise<void> {
  const patch = placementPatch(holder.publicKey, entry);
  // What its pod said of this folder before no longer holds.
  world.linkTo(holder.harnessKey, claim.ordinal ?? -1)?.told.delete(`searched ${holder.publicKey}`);
  world.caches.claims.remember(await world.kit.api.merge<RawClaim>(resources.claims, claim, patch));
}

/** The placements on a claim that still have a Holder. The folder of one who left takes no seat. */
export function residentsOf(claim: ClaimView | undefined, world: World): [publicKey: string, Entry][] {
  if (!claim) return [];
  return [...claim.placements].filter(
    ([key]) => world.caches.holders.groupSize(folderKeyOf(claim.harnessKey, key)) > 0,
  );
}

/** Holders by ordinal. One that is moving counts at both ends. */
export function occupancyOf(harnessKey: string, world: World): Map<number, number> {
  const seats = new Map<number, number>();
  for (const claim of world.caches.claims.group(harnessKey)) {
    for (const [, { to }] of residentsOf(claim, world)) {
      for (const ordinal of [claim.ordinal, to])
        if (ordinal !== undefined) seats.set(ordinal, (seats.get(ordinal) ?? 0) + 1);
    }
  }
  return seats;
}

/** Pods that are staying and have room, best first: those that answer, then the emptiest. */
export function vacanciesIn(harness: HarnessView, world: World): number[] {
  const key = keyOf(harness);
  const seats = occupancyOf(key, world);
  const taken = (ordinal: number) => seats.get(ordinal) ?? 0;
  const silent = (ordinal: number) => Number(!world.linkTo(key, ordinal)?.connected);
  return Array.from({ length: harness.spec.replicas }, (_, ordinal) => ordinal)
    .filter((ordinal) => taken(ordinal) < harness.spec.holdersPerPod)
    .sort((a, b) => silent(a) - silent(b) || taken(a) - taken(b));
}

/** Asks the pods themselves. A claim that was restored from a snapshot has the folders but not the annotations. */
export async function searchForFolder(holder: HolderView, world: World): Promise<ClaimView | undefined> {
  const topic = `searched ${holder.publicKey}`;
  const search = async (link: PodLink) => {
    // A folder that no move brought can only have come with the volume, so one answer holds for the whole boot.
    if (!link.connected || link.told.has(topic)) return undefined;
    if ((await link.call('findFolder', { holder: holder.publicKey })).found) return world.claimOf(link.pod);
    return void link.told.set(topic, '');
  };
  return (await Promise.all(world.linksOf(holder.harnessKey).map(search))).find(Boolean);
}
