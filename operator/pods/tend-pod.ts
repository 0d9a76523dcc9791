import { digestOf } from '../../crds/digest.ts';
import type { Command, Sibling } from '../../gateway/api/control.ts';
import { RATLS_PORT } from '../../egress/identity/pod-shape.ts';
import { folderKeyOf } from '../cache/holder-view.ts';
import { keyOf } from '../kit/resource.ts';
import type { Outcome } from '../kit/work-queue.ts';
import type { World } from '../world.ts';
import type { PodLink } from './pod-link.ts';

const COLLATERAL_CHECK_MS = 5 * 60_000;

/** Tells a pod what it needs beyond its holders and agents, and takes away holders whose Holder is gone. */
export async function tendPod(key: string, world: World): Promise<Outcome> {
  const link = world.links.get(key);
  const harness = link && world.caches.harnesses.get(link.pod.harnessKey);
  if (!harness || !link.connected) return;
  const others = world.linksOf(link.pod.harnessKey).filter((other) => other !== link);
  // A new leader must not pass on a list that is short only because it has not reached everyone yet.
  if (others.some((other) => !other.connected && !other.trouble)) return;

  // Siblings cannot verify the pod without collateral, so that goes first. Its failure holds up nothing else.
  const collateral = tellCollateral(link, world);
  await collateral.catch(() => undefined);
  const wasServing = link.serving;
  await Promise.all([
    tell(link, 'workers', { type: 'setMaxWorkers', maxWorkers: harness.spec.maxWorkers }),
    tell(link, 'ledger', { type: 'setLedgerSink', present: world.shipsLedgers }),
    tell(link, 'siblings', { type: 'setSiblings', siblings: others.flatMap((other) => siblingOf(other, world)) }),
  ]);
  if (!wasServing) world.wakePod(link.pod);
  await releaseOrphans(link, world);
  await collateral;
  return link.report && { at: Date.now() + COLLATERAL_CHECK_MS };
}

async function tell(link: PodLink, topic: string, command: Command): Promise<void> {
  const digest = digestOf(command);
  if (link.told.get(topic) === digest) return;
  await link.order(command);
  link.told.set(topic, digest);
}

async function tellCollateral(link: PodLink, world: World): Promise<void> {
  if (!link.report) return;
  const { collateral } = await world.collateral.get(link.report);
  await tell(link, 'collateral', { type: 'setCollateral', collateral });
}

/** A pod that only the operator has lost sight of stays a sibling, under its last known boot. */
function siblingOf({ pod, mirror, connected }: PodLink, world: World): Sibling[] {
  const alive = connected || world.caches.pods.get(keyOf(pod))?.ready;
  return alive && mirror.cursor ? [{ name: pod.name, host: pod.ip, port: RATLS_PORT, boot: mirror.cursor.boot }] : [];
}

/** This stands in for a finalizer, which would hang a namespace once the operator is gone. */
async function releaseOrphans(link: PodLink, world: World): Promise<void> {
  const { pod, mirror, told } = link;
  const recorded = world.claimOf(pod)?.placements.keys() ?? [];
  const releases = [...new Set([...mirror.holders.keys(), ...recorded])].map(async (holder) => {
    const topic = `released ${holder}`;
    if (world.holderOfFolder(folderKeyOf(pod.harnessKey, holder))) return void told.delete(topic);
    // Also when the pod has restarted since, and knows nothing of the holder: a sibling still has the consent.
    if (mirror.holders.has(holder)) told.delete(topic);
    await tell(link, topic, { type: 'releaseHolder', holder });
  });
  await Promise.all(releases);
}
