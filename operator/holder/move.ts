// A move is a chain of steps, each recorded before the next begins and each safe to repeat:
//   1. the source claim names the target;
//   2. the source pod freezes, copies, verifies and leaves a tombstone, and reports `Moved`;
//   3. the target claim gets the holder under a higher epoch, which makes it home;
//   4. once the target serves the holder, the source pod and claim forget them.
// Until step 2 ends the source's copy is the one in use, and from then on it cannot be.
import type { HolderState } from '../../gateway/api/state.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import type { HolderView } from '../cache/holder-view.ts';
import type { Finding } from '../kit/conditions.ts';
import type { Outcome } from '../kit/work-queue.ts';
import { ordinalIn, podName } from '../names.ts';
import type { PodLink } from '../pods/pod-link.ts';
import type { World } from '../world.ts';
import { claimAt, record, residentsOf, vacanciesIn, type Placement } from './placement.ts';

const MOVES_PER_POD = 4;
const RETRY_MS = 5_000;
const WAIT_FOR_TURN_MS = 1_000;

/** Where the holder should go, why they cannot, or neither when they are where they belong. */
export function destinationOf(
  holder: HolderView,
  harness: HarnessView,
  home: Placement,
  world: World,
): { to?: number; blocked?: Finding } {
  const { replicas } = harness.spec;
  const named = holder.moveTo === undefined ? undefined : ordinalIn(holder.moveTo, harness.name);
  const pinned = named !== undefined && named < replicas ? named : undefined;
  if (pinned === undefined ? home.ordinal < replicas : pinned === home.ordinal) {
    return holder.moveTo !== undefined && pinned === undefined ? { blocked: { reason: 'NoSuchPod' } } : {};
  }
  if (home.to !== undefined && home.to < replicas && (pinned ?? home.to) === home.to) return { to: home.to };
  const to = vacanciesIn(harness, world).find((ordinal) => (pinned ?? ordinal) === ordinal);
  return to === undefined ? { blocked: { reason: 'NoRoom' } } : { to };
}

export interface Mover {
  holder: HolderView;
  harness: HarnessView;
  home: Placement;
  link: PodLink;
  state: HolderState;
}

/** Steps 1 to 3. `seat` runs one choice of a pod at a time. */
export async function advanceMove(
  { holder, harness, home, link, state }: Mover,
  notes: { moveOrderedAt?: number },
  seat: (choose: () => Promise<Outcome>) => Promise<Outcome>,
  world: World,
): Promise<Outcome> {
  if (state.movingTo) {
    // An order from a former leader may have reached the pod just as the move was called off.
    const to = ordinalIn(state.movingTo, harness.name);
    if (to !== home.to) await record(holder, home.claim, { epoch: home.epoch, to }, world);
    return;
  }
  if (state.phase === 'Moved') {
    const target = home.to === undefined ? undefined : claimAt(holder.harnessKey, home.to, world);
    if (target) await record(holder, target, { epoch: home.epoch + 1 }, world);
    return;
  }

  // `Moving` with no move under way: the tombstone was begun, so there is no way back and no other target.
  const { to, blocked } = state.phase === 'Moving' ? { to: home.to } : destinationOf(holder, harness, home, world);
  if (to !== home.to) {
    return seat(async () => {
      const claim = claimAt(holder.harnessKey, home.ordinal, world);
      const underWay = residentsOf(claim, world).filter(([, entry]) => entry.to !== undefined).length;
      if (home.to === undefined && underWay >= MOVES_PER_POD) return { at: Date.now() + WAIT_FOR_TURN_MS };
      await record(
        holder,
        home.claim,
        { epoch: home.epoch, to: destinationOf(holder, harness, home, world).to },
        world,
      );
      return 'retry';
    });
  }
  if (to === undefined) return blocked?.reason === 'NoRoom' ? { at: Date.now() + RETRY_MS } : undefined;

  if (!world.linkTo(holder.harnessKey, to)?.serving) return;
  const retryAt = (notes.moveOrderedAt ?? 0) + RETRY_MS;
  if (state.moveFailed && Date.now() < retryAt) return { at: retryAt };
  notes.moveOrderedAt = Date.now();
  await link.send({ type: 'moveHolder', holder: holder.publicKey, to: podName(harness.name, to) });
  return link.mirror.holders.get(holder.publicKey)?.movingTo ? undefined : 'retry';
}

/** Step 4. A pod that is silent keeps its entry until it answers. */
export async function leave(holder: HolderView, left: Placement, world: World): Promise<void> {
  const link = world.linkTo(holder.harnessKey, left.ordinal);
  if (!link?.serving) return;
  if (link.mirror.holders.has(holder.publicKey))
    await link.order({ type: 'releaseHolder', holder: holder.publicKey, livesElsewhere: true });

  await record(holder, left.claim, undefined, world);
}
