import type { V1Deployment, V1Pod, V1Secret } from '@kubernetes/client-node';
import { labels } from '../../crds/annotations.ts';
import { knownReason, reasons } from '../../crds/reasons.ts';
import { signingKeyFromSeed, type SigningKey } from '../../egress/keys/signing-key.ts';
import { attestedPool } from '../../egress/ratls/pool.ts';
import { controlClient, type controlMethods } from '../../gateway/api/control.ts';
import { relayName } from '../../gateway/api/relay-name.ts';
import type { Output } from '../../gateway/api/rpc.ts';
import { messageOf, Refusal } from '../failure.ts';
import { Cluster } from '../kube/cluster.ts';
import { openRelay } from '../kube/relay.ts';
import { pathOf, podPath, type StoredHolder } from '../kube/resources.ts';
import type { KubeOptions } from '../options.ts';
import { emit, quantity, table } from '../output.ts';
import { formatTime } from '../time-text.ts';
import { findInstalled } from './installation.ts';
import { readReadiness } from './readiness.ts';

const MAX_REPLY_BYTES = 4 * 2 ** 20;
const NO_HOLDER =
  'The relay leads only to pods that have a holder. See "holdfast status", or run "holdfast holder move NAME --to POD".';

export interface DiagnoseOptions extends KubeOptions {
  harness?: string;
  operatorNamespace?: string;
}

type Events = Output<typeof controlMethods, 'diagnose'>;
type ReadEvents = (servername: string) => Promise<Events>;

interface Diagnosis extends Partial<Events> {
  name: string;
  reason?: string;
  problem?: string;
  /** Why a pod with nothing wrong has no events to show. */
  skipped?: string;
}

export async function diagnose(podNames: string[], options: DiagnoseOptions): Promise<void> {
  const cluster = await Cluster.connect(options);
  const selector = options.harness ? `${labels.harness}=${options.harness}` : labels.harness;
  const pods =
    podNames.length > 0
      ? await Promise.all(podNames.map((name) => cluster.get<V1Pod>(podPath(cluster, name))))
      : await cluster.list<V1Pod>(podPath(cluster), selector);
  if (pods.length === 0) throw new Refusal(`Namespace ${cluster.namespace} has no harness pod. Try "holdfast status".`);

  const holders = await cluster.list<StoredHolder>(pathOf(cluster, 'holders'));
  let key: Promise<SigningKey> | undefined;
  const readEvents: ReadEvents = async (servername) => {
    // The answer holds no secret and the request none, so any attested pod will do.
    const connection = {
      open: () => openRelay(cluster, options.operatorNamespace),
      servername,
      credential: { key: await (key ??= operatorKey(cluster, options.operatorNamespace)) },
      accept: () => undefined,
    };
    const pool = attestedPool('https://pod.holdfast', connection, { maxResponseSize: MAX_REPLY_BYTES });
    return controlClient(pool)
      .call('diagnose', {})
      .finally(() => pool.destroy());
  };
  const diagnoses = await Promise.all(pods.map((pod) => examine(cluster, pod, holders, readEvents)));
  const names = new Map(holders.map(({ metadata, spec }) => [spec.publicKey, metadata.name]));
  emit(options, diagnoses, () => diagnoses.map((diagnosis) => render(diagnosis, names)).join('\n\n'));
  if (diagnoses.some(({ problem }) => problem)) process.exitCode = 1;
}

async function examine(
  cluster: Cluster,
  pod: V1Pod,
  holders: StoredHolder[],
  readEvents: ReadEvents,
): Promise<Diagnosis> {
  const name = pod.metadata?.name ?? '';
  const diagnosis: Diagnosis = { name };
  try {
    const container = pod.status?.containerStatuses?.[0];
    if (!container?.state?.running) throw new Refusal(`It is not running: ${whyNotRunning(pod.status)}`);
    // The kubelet has asked a ready pod already, and a network policy may keep the API server from asking again.
    diagnosis.reason = container.ready ? 'Ready' : (await readReadiness(cluster, name)).reason;
    if (!['Ready', 'Draining'].includes(diagnosis.reason)) throw new Refusal('It serves none until it is ready.');

    // The relay knows a pod only by its holders. One that is moving could lead to another pod.
    const residents = holders.filter(({ status }) => status?.pod === name);
    const { spec } = residents.find(({ status }) => !status?.move) ?? residents[0] ?? {};
    if (!spec) return { ...diagnosis, skipped: NO_HOLDER };
    return { ...diagnosis, ...(await readEvents(relayName(spec.publicKey, spec.harness, cluster.namespace))) };
  } catch (error) {
    return { ...diagnosis, problem: messageOf(error) };
  }
}

export function whyNotRunning(status: V1Pod['status']): string {
  const { waiting, terminated } = status?.containerStatuses?.[0]?.state ?? {};
  const cause = waiting ?? terminated ?? status?.conditions?.find((condition) => condition.status === 'False');
  return [cause?.reason ?? status?.phase ?? 'Pending', cause?.message].filter(Boolean).join(': ');
}

async function operatorKey(cluster: Cluster, named: string | undefined): Promise<SigningKey> {
  const operators = named
    ? []
    : await findInstalled<V1Deployment>(cluster, '/apis/apps/v1', 'deployments', 'holdfast-operator');
  const namespace = named ?? (operators.length === 1 ? operators[0]?.metadata?.namespace : undefined);
  if (!namespace)
    throw new Refusal("Only the operator's key opens a pod's events. Name its namespace with --operator-namespace.");
  const secret = await cluster.get<V1Secret>(`/api/v1/namespaces/${namespace}/secrets/holdfast-operator-key`);
  return signingKeyFromSeed(Buffer.from(secret.data?.seed ?? '', 'base64'));
}

function render({ name, reason, problem, skipped, pod, events = [] }: Diagnosis, holders: Map<string, string>): string {
  const mebibytes = (bytes: number) => Math.round(bytes / 2 ** 20);
  const facts = [
    ['Pod', name],
    ...(reason ? [['State', reason === 'Ready' ? reason : `${reason}: ${reasons[knownReason(reason)]}`]] : []),
    ...((problem ?? skipped) ? [['No events', problem ?? skipped]] : []),
    ...(pod
      ? [
          ['Identity', pod.identity],
          ['Work', `${quantity(pod.workers, 'worker')}, ${pod.running} running, ${pod.queued} queued`],
          ['Disk', `${mebibytes(pod.disk.usedBytes)} of ${mebibytes(pod.disk.totalBytes)} MiB`],
          ...pod.peers.map((peer) => [
            `Peer ${peer.name}`,
            `${peer.reachable ? 'reachable' : 'not reachable'}, ${peer.verdict}`,
          ]),
        ]
      : []),
  ];
  const rows = events.map(({ at, code, holder, detail }) => [
    formatTime(at),
    code,
    holder && (holders.get(holder) ?? holder),
    detail,
  ]);
  return rows.length > 0
    ? `${table(facts)}\n\n${table([['TIME', 'EVENT', 'HOLDER', 'DETAIL'], ...rows])}`
    : table(facts);
}
