import type { HarnessStatus } from '../../crds/status.ts';
import { measure } from '../../egress/identity/initdata.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import type { World } from '../world.ts';
import type { PodFacts } from './rollout.ts';

export type UpgradeCost = NonNullable<HarnessStatus['upgrade']>;

/** Asks each outdated pod whether its consents and peers would accept the new runtime. Undefined if all would. */
export async function upgradeCost(
  { namespace, name, spec }: HarnessView,
  outdated: PodFacts[],
  world: World,
): Promise<UpgradeCost | undefined> {
  const question = {
    initdata: measure({ role: 'runtime', runtime: spec.runtime }).initdata,
    signature: spec.signature,
  };
  const links = world.linksOf(`${namespace}/${name}`);
  const cost = { lockedOutHolders: 0, uncopiedHolders: 0, refusingPeers: 0 };
  await Promise.all(
    outdated.map(async ({ name, contact, uncopied }) => {
      const link = world.links.get(`${namespace}/${name}`);
      if (contact !== 'serving' || !link) return void (cost.uncopiedHolders += uncopied);
      const { lockedOut, peersLost, copiesLockedOut } = await link.call('checkUpgrade', question);
      cost.lockedOutHolders += lockedOut;
      // Their own pod is down and cannot speak for them.
      cost.lockedOutHolders += copiesLockedOut.filter(
        (holder) => !links.some((each) => each.serving && each.mirror.holders.has(holder)),
      ).length;
      cost.refusingPeers = Math.max(cost.refusingPeers, peersLost);
    }),
  );
  return Object.values(cost).some(Boolean) ? cost : undefined;
}

export function describeCost({ lockedOutHolders, uncopiedHolders, refusingPeers }: UpgradeCost): string {
  return `Holders that it would lock out: ${lockedOutHolders}. Consents with no second copy: ${uncopiedHolders}. Peers that would refuse it: ${refusingPeers}.`;
}
