import { annotations } from '../../crds/annotations.ts';
import { Refusal } from '../failure.ts';
import { Cluster } from '../kube/cluster.ts';
import { holdingCondition, pathOf, type StoredHarness, type StoredHolder } from '../kube/resources.ts';
import type { ConfirmOptions, KubeOptions } from '../options.ts';
import { emit, note } from '../output.ts';
import { NotYet, poll } from '../poll.ts';
import { confirm } from '../prompt.ts';

export interface HolderAdminOptions extends KubeOptions, ConfirmOptions {
  to?: string;
  wait: number;
}

export async function moveHolder(name: string, options: HolderAdminOptions): Promise<void> {
  const cluster = await Cluster.connect(options);
  const path = pathOf(cluster, 'holders', name);
  const { metadata, spec, status } = await cluster.get<StoredHolder>(path);
  const from = status?.pod;
  if (!from) throw new Refusal(`Holder ${name} has no pod yet, so there is nothing to move.`);
  const to = destinationOf(
    await cluster.get<StoredHarness>(pathOf(cluster, 'harnesses', spec.harness)),
    from,
    options.to,
  );

  await cluster.annotate(path, { [annotations.moveTo]: to }, metadata.uid);
  await poll(options.wait, async () => {
    const holder = await cluster.get<StoredHolder>(path);
    if (holder.status?.pod === to && !holder.status.move) return;
    const why = holdingCondition(holder, 'MoveBlocked')?.message ?? 'It is under way.';
    throw new NotYet(
      `${name} is not on ${to} yet. ${why} The request stands while the annotation ${annotations.moveTo} does.`,
    );
  });
  await cluster.annotate(path, { [annotations.moveTo]: null }, metadata.uid);
  emit(
    options,
    { holder: name, from, to },
    from === to ? `${name} is on ${to} already.` : `Moved ${name} from ${from} to ${to}.`,
  );
}

function destinationOf({ metadata, spec, status }: StoredHarness, from: string, wanted: string | undefined): string {
  const names = Array.from({ length: spec.replicas }, (_, ordinal) => `${metadata.name}-${ordinal}`);
  if (wanted) {
    if (names.includes(wanted)) return wanted;
    throw new Refusal(`Harness ${metadata.name} has no pod ${wanted}. Its pods are ${names.join(', ')}.`);
  }
  const [emptiest] = (status?.pods ?? [])
    .filter(
      (pod) =>
        pod.name !== from && names.includes(pod.name) && pod.state === 'Ready' && pod.holders < spec.holdersPerPod,
    )
    .sort((one, other) => one.holders - other.holders);
  if (!emptiest) throw new Refusal(`Harness ${metadata.name} has no other ready pod with room. Raise its replicas.`);
  return emptiest.name;
}

export async function purgeHolder(name: string, options: HolderAdminOptions): Promise<void> {
  const cluster = await Cluster.connect(options);
  const path = pathOf(cluster, 'holders', name);
  const holder = await cluster.find<StoredHolder>(path);
  if (!holder) {
    throw new Refusal(
      `Namespace ${cluster.namespace} has no Holder ${name}. To purge a deleted Holder's folder, apply it again first.`,
    );
  }
  const { uid } = holder.metadata;
  note(`This destroys the folder of ${name} (${holder.spec.publicKey}) and deletes the Holder.`);
  await confirm(options, 'It cannot be undone.', name);

  await cluster.annotate(path, { [annotations.purge]: holder.spec.publicKey }, uid);
  await poll(options.wait, async () => {
    const state = (await cluster.get<StoredHolder>(path)).status?.state ?? 'not seen by the operator';
    if (state === 'Purged') return;
    throw new NotYet(
      `${name} is not purged yet (${state}). The request stands while the annotation ${annotations.purge} does.`,
    );
  });
  await cluster.send('DELETE', path, { preconditions: { uid } });
  emit(options, { holder: name, purged: true }, `Destroyed the folder of ${name}, and deleted the Holder.`);
}
