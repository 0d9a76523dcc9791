import { harnessSpecSchema } from '../../crds/harness.ts';
import { parseInput } from '../../crds/parse-input.ts';
import { Refusal, UsageError } from '../failure.ts';
import type { Cluster } from '../kube/cluster.ts';
import { pathOf, type StoredHarness } from '../kube/resources.ts';

/** The named Harness, or the namespace's only one, with its defaults filled. */
export async function chooseHarness(cluster: Cluster, name: string | undefined): Promise<StoredHarness> {
  const all = name
    ? [await cluster.get<StoredHarness>(pathOf(cluster, 'harnesses', name))]
    : await cluster.list<StoredHarness>(pathOf(cluster, 'harnesses'));
  const [harness, another] = all;
  if (!harness) throw new Refusal(`Namespace ${cluster.namespace} has no Harness. Name another with -n.`);
  if (another) throw new UsageError(`Choose with --harness: ${all.map(({ metadata }) => metadata.name).join(', ')}.`);
  return { ...harness, spec: parseInput(harnessSpecSchema, harness.spec) };
}
