// Read from the caches and mirrors at scrape time, so the series of an object go when it does.
import { Counter, Gauge, type Registry } from 'prom-client';
import { utcDay } from '../../crds/decide.ts';
import { DAY } from '../../crds/duration.ts';
import { knownReason } from '../../crds/reasons.ts';
import {
  holderPhases,
  runOutcomes,
  type AgentState,
  type HolderState,
  type PodState,
} from '../../gateway/api/state.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import type { UserView } from '../cache/user-object.ts';
import { isUncopied } from '../harness/pod-facts.ts';
import { keyOf } from '../kit/resource.ts';
import type { PodLink } from '../pods/pod-link.ts';
import type { World } from '../world.ts';

export type Labels = Record<string, string>;
export type Sample = [Labels, number];

const EXPIRY_WARNING_MS = 14 * DAY;
const MAX_LABEL_VALUES = 16;

/** `world` gives nothing on a replica that is not leading, so the fleet is counted once. */
export function scrapedIn(registry: Registry, world: () => World | undefined) {
  return (name: string, help: string, labelNames: string[], samples: (world: World) => Iterable<Sample>) => {
    const options = { name, help, labelNames, registers: [registry] };
    function collect(this: Counter | Gauge): void {
      this.reset();
      const current = world();
      for (const [labels, value] of current ? samples(current) : []) this.inc(labels, value);
    }
    return name.endsWith('_total') ? new Counter({ ...options, collect }) : new Gauge({ ...options, collect });
  };
}

export function harnessLabels(harnessKey: string): Labels {
  const [namespace = '', harness = ''] = harnessKey.split('/');
  return { namespace, harness };
}

/** Without parsing: ten thousand statuses are read at each scrape. */
function healthOf({ status }: UserView): string {
  if (status.includes('"type":"Stalled"')) return 'stalled';
  return status.includes('"type":"Reconciling"') || !status.includes('"type":"Ready"') ? 'progressing' : 'ready';
}

/** Label values come from a pod, so their number and length are bounded here. */
function counted(label: string, counts: Record<string, number>, always: readonly string[] = []): Sample[] {
  const values = [...new Set([...always, ...Object.keys(counts)])].filter((value) => /^\w{1,40}$/.test(value));
  return values.slice(0, MAX_LABEL_VALUES).map((value) => [{ [label]: value }, counts[value] ?? 0]);
}

export function fleetMetrics(registry: Registry, currentWorld: () => World | undefined): void {
  const scraped = scrapedIn(registry, currentWorld);
  type Reader = (pod: PodState, link: PodLink, world: World) => number | Sample[];
  const perPod = (name: string, help: string, read: Reader, ...labelNames: string[]) =>
    scraped(name, help, ['namespace', 'harness', 'pod', ...labelNames], function* (world) {
      for (const link of world.links.values()) {
        if (!link.connected || !link.mirror.pod) continue;
        const found = read(link.mirror.pod, link, world);
        const own = { ...harnessLabels(link.pod.harnessKey), pod: link.pod.name };
        for (const [labels, value] of typeof found === 'number' ? [[{}, found] as Sample] : found)
          yield [{ ...own, ...labels }, value];
      }
    });
  const overHolders =
    (value: (holder: HolderState, link: PodLink, world: World) => number | boolean): Reader =>
    (_, link, world) =>
      link.mirror.holders.values().reduce((sum, holder) => sum + Number(value(holder, link, world)), 0);
  const overAgents = (value: (agent: AgentState) => number | boolean) =>
    overHolders(({ holder }, link) =>
      link.mirror.agentsOf(holder).reduce((sum, agent) => sum + Number(value(agent)), 0),
    );
  const perPeer =
    (read: (peer: PodState['peers'][number]) => Sample[]): Reader =>
    ({ peers }) =>
      peers
        .slice(0, 33)
        .flatMap((peer) =>
          read(peer).map(([labels, value]): Sample => [{ role: peer.role, peer: peer.name, ...labels }, value]),
        );

  scraped('holdfast_objects', 'Resources by kind and health.', ['kind', 'health'], ({ caches }) =>
    [caches.harnesses, caches.holders, caches.agents].flatMap((informer) => {
      const counts: Record<string, number> = { ready: 0, progressing: 0, stalled: 0 };
      for (const health of informer.all().map(healthOf)) counts[health] = (counts[health] ?? 0) + 1;
      return Object.entries(counts).map(([health, count]): Sample => [{ kind: informer.resource.kind, health }, count]);
    }),
  );
  const perHarness = (name: string, help: string, read: (harness: HarnessView, world: World) => number) =>
    scraped(name, help, ['namespace', 'harness'], (world) =>
      world.caches.harnesses.all().map((harness): Sample => [harnessLabels(keyOf(harness)), read(harness, world)]),
    );
  perHarness('holdfast_harness_replicas', 'Pods that the Harness asks for.', ({ spec }) => spec.replicas);
  perHarness(
    'holdfast_harness_serving_pods',
    'Pods that the operator reaches.',
    (harness, world) => world.linksOf(keyOf(harness)).filter(({ serving }) => serving).length,
  );
  perHarness('holdfast_harness_seats', 'Holders that fit.', ({ spec }) => spec.replicas * spec.holdersPerPod);
  perHarness('holdfast_harness_holders', 'Holders that name the Harness.', (harness, world) =>
    world.caches.holders.groupSize(keyOf(harness)),
  );
  perHarness('holdfast_harness_upgrade_blocked', '1 while a rollout is held.', ({ status }) =>
    Number(status.includes('"type":"UpgradeBlocked"')),
  );

  perPod(
    'holdfast_runs_total',
    'Runs that ended.',
    ({ counters }) => counted('outcome', counters.runs, runOutcomes),
    'outcome',
  );
  perPod(
    'holdfast_skipped_slots_total',
    'Timer slots that did not run.',
    ({ counters }) => counted('reason', counters.skippedSlots),
    'reason',
  );
  perPod(
    'holdfast_policy_verdicts_total',
    'Tool calls judged.',
    ({ counters }) => counted('verdict', counters.verdicts, ['allow', 'ask', 'deny']),
    'verdict',
  );
  perPod(
    'holdfast_worker_starts_total',
    'Workers started.',
    ({ counters }) => counted('kind', counters.workerStarts, ['routine', 'chat']),
    'kind',
  );
  perPod('holdfast_tokens_total', 'Model tokens metered.', ({ counters }) => counters.tokens);
  perPod('holdfast_queue_waits_total', 'Runs that got a worker.', ({ counters }) => counters.queueWait.count);
  perPod(
    'holdfast_queue_wait_seconds_total',
    'Time that those runs waited for it.',
    ({ counters }) => counters.queueWait.sumSeconds,
  );
  perPod('holdfast_workers', 'Workers awake.', ({ workers }) => workers);
  perPod('holdfast_running_runs', 'Runs in progress.', ({ running }) => running);
  perPod('holdfast_queued_runs', 'Runs admitted and not yet started.', ({ queued }) => queued);
  perPod('holdfast_disk_used_bytes', 'Used space on the volume.', ({ disk }) => disk.usedBytes);
  perPod('holdfast_disk_size_bytes', 'Size of the volume.', ({ disk }) => disk.totalBytes);
  perPod(
    'holdfast_collateral_expiry_timestamp_seconds',
    'When the vendor collateral of a pod expires.',
    ({ collateralExpiresAt }) => (collateralExpiresAt ? collateralExpiresAt / 1000 : []),
  );

  perPod(
    'holdfast_peer_reachable',
    '1 if the pod reaches the peer.',
    perPeer(({ reachable }) => [[{}, Number(reachable)]]),
    'role',
    'peer',
  );
  perPod(
    'holdfast_peer_attestation',
    "1 for the pod's last verdict on the peer.",
    perPeer(({ verdict }) => [[{ verdict: knownReason(verdict) }, 1]]),
    'role',
    'peer',
    'verdict',
  );
  perPod(
    'holdfast_peer_responses_total',
    'Responses by status class.',
    perPeer(({ responses }) => counted('class', responses, ['2xx', '4xx', '5xx'])),
    'role',
    'peer',
    'class',
  );

  perPod(
    'holdfast_holders',
    'Holders on a pod, by phase.',
    (pod, link, world) =>
      holderPhases.map((phase) => [
        { phase },
        Number(overHolders((holder) => holder.phase === phase)(pod, link, world)),
      ]),
    'phase',
  );
  perPod(
    'holdfast_consents_expiring',
    'Consents that expire within 14 days.',
    overHolders(
      ({ phase, consentExpiresAt = Infinity }) =>
        phase === 'Consented' && consentExpiresAt < Date.now() + EXPIRY_WARNING_MS,
    ),
  );
  perPod('holdfast_consents_uncopied', 'Consents with no live copy on another pod.', overHolders(isUncopied));
  perPod(
    'holdfast_open_asks',
    'Asks that wait for a holder.',
    overHolders(({ openAsks }) => openAsks),
  );
  perPod(
    'holdfast_holders_storage_full',
    'Holders at their storage limit.',
    overHolders(({ storageFull }) => storageFull),
  );
  perPod(
    'holdfast_ledger_lag_entries',
    'Ledger entries not yet shipped.',
    overHolders(({ ledger }) => (ledger ? ledger.head.seq - ledger.shipped : 0)),
  );
  perPod(
    'holdfast_agents_capped',
    "Agents that have spent today's runs or tokens.",
    overAgents(
      ({ schedule, record }) =>
        record.day === utcDay(Date.now()) &&
        (record.tokensSpent || record.runsToday >= (schedule?.runsPerDay ?? Infinity)),
    ),
  );
  perPod(
    'holdfast_agents_payment_paused',
    'Agents paused by a 402 from the model.',
    overAgents(({ pausedBy }) => pausedBy.includes('payment')),
  );
}
