import type { HolderView } from '../cache/holder-view.ts';
import type { World } from '../world.ts';
import { record, type Placement } from './placement.ts';

/** The one path that destroys a folder. A pod that is silent keeps its placement, and the Holder stays `Purging`. */
export async function purge(holder: HolderView, placements: Placement[], world: World): Promise<void> {
  // Every pod, since a move that was called off may have left a copy where no placement says so.
  const links = world.linksOf(holder.harnessKey).filter(({ serving }) => serving);
  for (const type of ['releaseHolder', 'purgeHolder'] as const) {
    await Promise.all(links.map((link) => link.order({ type, holder: holder.publicKey })));
  }
  for (const { claim, ordinal } of placements) {
    const link = world.linkTo(holder.harnessKey, ordinal);
    if (link && links.includes(link)) await record(holder, claim, undefined, world);
  }
}
