import type { AgentStatus, HarnessStatus, HolderStatus } from '../crds/status.ts';
import { AgentReconciler } from './agent/agent-reconciler.ts';
import { agentReport } from './agent/agent-report.ts';
import type { AgentView, RawAgent } from './cache/agent-view.ts';
import type { Caches } from './cache/caches.ts';
import type { HarnessView, RawHarness } from './cache/harness-view.ts';
import type { HolderView, RawHolder } from './cache/holder-view.ts';
import { HarnessReconciler } from './harness/harness-reconciler.ts';
import { harnessReport } from './harness/harness-report.ts';
import { AskNotices } from './holder/ask-notices.ts';
import { HolderReconciler } from './holder/holder-reconciler.ts';
import { holderReport } from './holder/holder-report.ts';
import { EventRecorder } from './kit/events.ts';
import type { Kit } from './kit/kit.ts';
import { keyOf } from './kit/resource.ts';
import { RightOfWay } from './kit/right-of-way.ts';
import { StatusWriter } from './kit/status-writer.ts';
import { WorkQueue, type QueueOptions } from './kit/work-queue.ts';
import { shipLedger } from './ledger/ship-ledger.ts';
import type { LedgerSink } from './ledger/sinks.ts';
import type { RunMetrics } from './metrics/run-metrics.ts';
import type { LinkOptions } from './pods/pod-link.ts';
import { tendPod } from './pods/tend-pod.ts';
import { followChanges, type Queues } from './triggers.ts';
import { worldOf, type Settings, type World } from './world.ts';

/** A dispatch of this many runs holds status writes back. */
const BURST = 20;

export interface LeadOptions extends Pick<LinkOptions, 'key' | 'collateral'> {
  caches: Caches;
  settings: Settings;
  metrics: RunMetrics;
  ledgerSinks: LedgerSink[];
  askWebhook: string | undefined;
}

/** Builds the reconcilers for one term as leader. Nothing of them outlives `kit.signal`. */
export function lead(kit: Kit, { key, ledgerSinks, askWebhook, ...parts }: LeadOptions): World {
  const { caches, settings, collateral } = parts;
  const events = new EventRecorder(kit);
  const shipsLedgers = ledgerSinks.length > 0;
  const world = worldOf({ ...parts, kit, events, shipsLedgers, wakePod: (pod) => triggers.wakePod(pod) });
  const harnesses = new HarnessReconciler(world);
  const holders = new HolderReconciler(world);
  const agents = new AgentReconciler(world);
  const notices = new AskNotices(askWebhook, world);

  const dispatches = new RightOfWay();
  const writing = { events, turn: () => dispatches.turn() };
  const statuses = {
    harness: new StatusWriter<RawHarness, HarnessView, HarnessStatus>(kit, {
      ...writing,
      informer: caches.harnesses,
      report: (harness) => harnessReport(harness, harnesses.notes.get(keyOf(harness)), world),
    }),
    holder: new StatusWriter<RawHolder, HolderView, HolderStatus>(kit, {
      ...writing,
      informer: caches.holders,
      report: (holder, previous, now) =>
        holderReport(
          holder,
          { ...previous, announcedAsks: notices.announced.get(keyOf(holder)) ?? previous.announcedAsks },
          now,
          world,
        ),
    }),
    agent: new StatusWriter<RawAgent, AgentView, AgentStatus>(kit, {
      ...writing,
      informer: caches.agents,
      report: (agent, previous, now) =>
        agentReport(
          agent,
          {
            ...previous,
            lastHandledCancelRequest: agents.cancelled.get(keyOf(agent)) ?? previous.lastHandledCancelRequest,
          },
          now,
          world,
        ),
    }),
  };

  // Reconciles mostly wait for a pod. With a bound on them, one silent pod would hold up all the others.
  const queue = (name: string, reconcile: QueueOptions['reconcile'], options?: Partial<QueueOptions>) =>
    new WorkQueue(kit, { name, concurrency: Infinity, reconcile, ...options });
  const thenReport = (writer: { touch(key: string): void }, reconcile: QueueOptions['reconcile']) => (key: string) =>
    reconcile(key).finally(() => writer.touch(key));
  const outside = { concurrency: 8, firstBackoffMs: 500 };
  const queues: Queues = {
    harness: queue(
      'harness',
      thenReport(statuses.harness, (key) => harnesses.reconcile(key)),
    ),
    holder: queue(
      'holder',
      thenReport(statuses.holder, (key) => holders.reconcile(key)),
    ),
    agent: queue(
      'agent',
      thenReport(statuses.agent, (key) => agents.reconcile(key)),
    ),
    pod: queue('pod', (key) => tendPod(key, world), { firstBackoffMs: 50 }),
    ledger: shipsLedgers ? queue('ledger', (key) => shipLedger(key, ledgerSinks, world), outside) : undefined,
    notice: askWebhook
      ? queue(
          'notice',
          thenReport(statuses.holder, (key) => notices.announce(key)),
          outside,
        )
      : undefined,
  };

  const triggers = followChanges(world, queues, statuses, {
    log: kit.log,
    key,
    allowSimulated: settings.allowSimulated,
    collateral,
    dispatching: (runs, done) => runs >= BURST && dispatches.take(done),
  });
  return world;
}
