import type { Condition } from '../../crds/status.ts';
import { Cluster } from '../kube/cluster.ts';
import {
  HOLDFAST_API,
  holdingCondition,
  pathOf,
  type Metadata,
  type StoredAgent,
  type StoredHarness,
  type StoredHolder,
} from '../kube/resources.ts';
import type { KubeOptions } from '../options.ts';
import { emit, table } from '../output.ts';

export interface StatusOptions extends KubeOptions {
  allNamespaces?: boolean;
  selector?: string;
}

interface Reported {
  metadata: Metadata;
  status?: { state?: string; conditions?: Condition[] };
}

export async function showStatus(options: StatusOptions): Promise<void> {
  const cluster = await Cluster.connect(options);
  const list = <T>(plural: 'harnesses' | 'holders' | 'agents') =>
    cluster.list<T>(options.allNamespaces ? `${HOLDFAST_API}/${plural}` : pathOf(cluster, plural), options.selector);
  const [harnesses, holders, agents] = await Promise.all([
    list<StoredHarness>('harnesses'),
    list<StoredHolder>('holders'),
    list<StoredAgent>('agents'),
  ]);

  const nameOf = ({ metadata }: Reported) => (options.allNamespaces ? `${metadata.namespace}/` : '') + metadata.name;
  const lead = (object: Reported) => [
    nameOf(object),
    holdingCondition(object, 'Ready') ? 'yes' : 'no',
    object.status?.state,
  ];
  const summary = ({ metadata: { name, namespace }, status }: Reported) => ({ name, namespace, ...status });
  const value = {
    harnesses: harnesses.map(summary),
    holders: holders.map((holder) => ({ ...summary(holder), harness: holder.spec.harness })),
    agents: agents.map((agent) => ({ ...summary(agent), holder: agent.spec.holder })),
  };

  emit(options, value, () => {
    const tables = [
      [
        ['HARNESS', 'READY', 'STATE', 'PLATFORM', 'PODS', 'HOLDERS', 'IDENTITY'],
        ...harnesses.map((harness) => {
          const { spec, status = { observedGeneration: -1 } } = harness;
          const pods = `${status.readyReplicas ?? 0}/${spec.replicas}`;
          const places = `${status.holders ?? 0}/${spec.replicas * spec.holdersPerPod}`;
          return [...lead(harness), spec.runtime.platform, pods, places, status.identity?.slice(0, 16)];
        }),
      ],
      [
        ['HOLDER', 'READY', 'STATE', 'POD', 'FOLDER', 'ASKS', 'CONSENT EXPIRES'],
        ...holders.map((holder) => {
          const { status } = holder;
          return [...lead(holder), status?.pod, status?.folder, status?.openAsks, status?.consentExpiresAt];
        }),
      ],
      [
        ['AGENT', 'READY', 'STATE', 'HOLDER', 'TRIGGER', 'LAST RUN', 'NEXT RUN', 'TODAY'],
        ...agents.map((agent) => {
          const { spec, status } = agent;
          const today = status?.schedule && `${status.runsToday ?? 0}/${status.schedule.runsPerDay}`;
          return [
            ...lead(agent),
            spec.holder,
            status?.trigger,
            status?.lastRuns?.[0]?.outcome,
            status?.nextRunTime,
            today,
          ];
        }),
      ],
      [
        ['NEEDS ATTENTION', 'WHY'],
        ...harnesses.flatMap((harness) =>
          [...troubles(harness), ...peerTroubles(harness)].map((why) => [`Harness ${nameOf(harness)}`, why]),
        ),
        ...holders.flatMap((holder) => troubles(holder).map((why) => [`Holder ${nameOf(holder)}`, why])),
        ...agents.flatMap((agent) => troubles(agent).map((why) => [`Agent ${nameOf(agent)}`, why])),
      ],
    ].filter((rows) => rows.length > 1);
    const scope = options.allNamespaces ? 'this cluster' : `namespace ${cluster.namespace}`;
    return tables.map(table).join('\n\n') || `There is no Harness, Holder or Agent in ${scope}.`;
  });
}

const goodWhenTrue = new Set(['Ready', 'Consented', 'Accepted']);
const badWhenTrue = new Set(['Stalled', 'UpgradeBlocked', 'MoveBlocked']);

function troubles({ status }: Reported): string[] {
  if (!status?.conditions?.length) return ['The operator has not seen it. Try "holdfast doctor".'];
  const bad = status.conditions.filter(({ type, status: holds }) =>
    (holds === 'True' ? badWhenTrue : goodWhenTrue).has(type),
  );
  return [...new Set(bad.map(({ reason, message }) => `${reason}: ${message}`))];
}

function peerTroubles({ spec, status }: StoredHarness): string[] {
  const peers = (status?.pods ?? []).flatMap((pod) =>
    (pod.peers ?? [])
      .filter(({ reachable, attestation }) => !reachable && attestation !== 'NotAttempted')
      .map(({ name, attestation }) => `${pod.name} cannot use ${name} (${attestation}).`),
  );
  const simulated = spec.runtime.platform === 'simulated';
  return simulated ? [...peers, 'The platform is simulated: nothing is protected from the host.'] : peers;
}
