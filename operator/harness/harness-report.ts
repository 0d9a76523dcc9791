import { labels } from '../../crds/annotations.ts';
import { knownReason, type Reason } from '../../crds/reasons.ts';
import type { HarnessStatus } from '../../crds/status.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import type { PodView } from '../cache/workload-views.ts';
import { residentsOf } from '../holder/placement.ts';
import { progressing, ready, stalled, timeOf, type Verdict } from '../kit/conditions.ts';
import { keyOf } from '../kit/resource.ts';
import type { Report } from '../kit/status-writer.ts';
import type { World } from '../world.ts';
import type { HarnessNotes } from './harness-reconciler.ts';

/** Troubles that often pass. Any other that a pod reports needs a person. */
const PASSING = new Set<Reason>([
  ...([
    'PodsStarting',
    'Starting',
    'Draining',
    'PodUnreachable',
    'PodUnschedulable',
    'PodCrashing',
    'ImageUnavailable',
  ] as const),
  ...(['AttestationBusy', 'CollateralUnavailable', 'HandshakeFailed'] as const),
]);

export function harnessReport(
  harness: HarnessView,
  notes: HarnessNotes | undefined,
  world: World,
): Report<HarnessStatus> | undefined {
  const key = keyOf(harness);
  if (notes?.uid !== harness.uid || notes.generation !== harness.generation) return undefined;
  const links = world.linksOf(key);
  const unsure = notes.work === undefined || links.some(({ serving, trouble }) => !serving && !trouble);
  if (!notes.refusal && unsure) return undefined;

  const { replicas, holdersPerPod, runtime } = harness.spec;
  const views = world.caches.pods.group(key).filter(({ ordinal }) => ordinal !== undefined);
  const pods = views.sort((a, b) => Number(a.ordinal) - Number(b.ordinal)).map((pod) => podStatusOf(pod, world));
  const readyReplicas = pods.filter(({ state }) => state === 'Ready').length;
  const expiries = links.flatMap(({ mirror }) => mirror.pod?.collateralExpiresAt ?? []);
  const refusedPeer = pods.flatMap(({ peers }) => peers ?? []).find(({ attestation }) => !UNREFUSED.has(attestation));

  return {
    verdict: notes.refusal ?? verdictOf(notes.work, pods, readyReplicas < replicas),
    findings: {
      Simulated: runtime.platform === 'simulated' ? { reason: 'Simulated' } : undefined,
      UpgradeBlocked: notes.blockedBy && (notes.work ?? undefined),
      VolumeNotExpandable: notes.stunted?.finding,
      PeerRefused: refusedPeer && { reason: refusedPeer.attestation, detail: `The peer is ${refusedPeer.name}.` },
    },
    fields: {
      platform: runtime.platform,
      identity: notes.template?.identity,
      replicas: pods.length,
      readyReplicas,
      updatedReplicas: views.filter(({ revision }) => revision === notes.template?.revision).length,
      selector: `${labels.harness}=${harness.name}`,
      holders: new Set(
        world.caches.claims.group(key).flatMap((claim) => residentsOf(claim, world).map(([holder]) => holder)),
      ).size,
      capacity: replicas * holdersPerPod,
      collateralExpiresAt: expiries.length > 0 ? timeOf(Math.min(...expiries)) : undefined,
      upgrade: notes.blockedBy,
      pods,
    },
  };
}

const UNREFUSED = new Set<Reason>(['Attested', 'NotAttempted', 'Unreachable']);

function verdictOf(work: Verdict | null | undefined, pods: { name: string; state: Reason }[], short: boolean): Verdict {
  const failed = pods.find(({ state }) => state !== 'Ready' && !PASSING.has(state));
  if (work?.health === 'stalled') return work;
  if (failed) return stalled(failed.state, `The pod is ${failed.name}.`);
  if (work) return work;
  const waiting = pods.find(({ state }) => state !== 'Ready');
  if (!short) return ready();
  return waiting ? progressing(waiting.state, `The pod is ${waiting.name}.`) : progressing('PodsStarting');
}

function podStatusOf(pod: PodView, world: World) {
  const link = world.links.get(keyOf(pod));
  const reported = link?.connected ? link.mirror.pod : undefined;
  const serving: Reason =
    pod.deleting || reported?.draining ? 'Draining' : pod.ready && link?.serving ? 'Ready' : 'PodsStarting';
  // Not listening yet is how every pod starts.
  const trouble = link?.trouble === 'PodUnreachable' && !pod.ready ? undefined : link?.trouble;
  return {
    name: pod.name,
    state: reported || pod.deleting ? serving : (pod.trouble ?? trouble ?? 'PodsStarting'),
    identity: reported?.identity,
    holders: residentsOf(world.claimOf(pod), world).length,
    peers: reported?.peers.slice(0, 65).map(({ name, reachable, verdict }) => ({
      name: name.slice(0, 64),
      reachable,
      attestation: knownReason(verdict),
    })),
  };
}
