import { labels } from '../../crds/annotations.ts';
import { parseQuantity, parseServedQuantity } from '../../crds/quantity.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import type { RawClaim, RawStatefulSet } from '../cache/workload-views.ts';
import { ApiError } from '../kit/api-client.ts';
import type { Finding } from '../kit/conditions.ts';
import { keyOf, type ObjectRef, type Resource, type Served } from '../kit/resource.ts';
import { resources } from '../resources.ts';
import type { World } from '../world.ts';
import { budgetOf, claimOf, statefulSetOf, type PodTemplate } from './harness-objects.ts';

/** Something that is not ours has the name of a Harness's child. */
export class NameInUse extends Error {}

/** Claims come before pods, so that holders can be placed and each claim has today's size and class. */
export async function ensureClaims(harness: HarnessView, replicas: number, world: World): Promise<Finding | undefined> {
  const { api } = world.kit;
  const { claims } = world.caches;
  const { size } = harness.spec.storage;
  let stunted: Finding | undefined;
  for (let ordinal = 0; ordinal < replicas; ordinal++) {
    const wanted = claimOf(harness, ordinal);
    const ref = { namespace: harness.namespace, name: wanted.metadata.name };
    const claim = claims.get(keyOf(ref));
    if (!claim) await createOrAdopt(ref, wanted, world);
    else if (claim.bound && parseServedQuantity(claim.size) < parseQuantity(size)) {
      try {
        claims.remember(
          await api.merge<RawClaim>(resources.claims, ref, { spec: { resources: wanted.spec.resources } }),
        );
      } catch (error) {
        if (!isRefusal(error)) throw error;
        stunted = { reason: 'VolumeNotExpandable', detail: error.message };
        break;
      }
    }
  }
  return stunted;
}

async function createOrAdopt(
  ref: ObjectRef,
  wanted: ReturnType<typeof claimOf>,
  { kit: { api } }: World,
): Promise<void> {
  const existing = await api.get<RawClaim>(resources.claims, ref);
  if (!existing) await api.create(resources.claims, ref.namespace, wanted);
  else if (existing.spec?.volumeMode !== 'Block')
    throw new NameInUse(`It is the claim ${ref.name}, which is no block volume.`);
  // One that was restored from a snapshot.
  else if (!existing.metadata.labels?.[labels.harness])
    await api.merge(resources.claims, ref, { metadata: wanted.metadata });
}

/** Without a template it only scales, and the pods that restart come back as they were. Returns the generation. */
export async function ensureStatefulSet(
  harness: HarnessView,
  {
    template,
    replicas,
    knownGeneration,
  }: { template: PodTemplate | undefined; replicas: number; knownGeneration: number | undefined },
  world: World,
): Promise<number | undefined> {
  const { api } = world.kit;
  const { statefulSets } = world.caches;
  const current = statefulSets.get(keyOf(harness));
  if (current?.deleting) return undefined;
  if (!current) await requireFreeName(resources.statefulSets, harness, world);

  const edited = knownGeneration !== undefined && current?.generation !== knownGeneration;
  let written: RawStatefulSet;
  if (
    template &&
    (edited ||
      current?.revision !== template.revision ||
      current.ownerUid !== harness.uid ||
      current.replicas !== replicas)
  ) {
    written = await api.apply(
      resources.statefulSets,
      harness,
      statefulSetOf(harness, template, replicas, current?.claimTemplates),
    );
  } else if (current && current.replicas !== replicas) {
    written = await api.merge(resources.statefulSets, harness, { spec: { replicas } });
  } else return current?.generation;
  statefulSets.remember(written);
  return written.metadata.generation;
}

export async function ensureBudget(harness: HarnessView, world: World): Promise<void> {
  const current = world.caches.budgets.get(keyOf(harness));
  if (current?.ownerUid === harness.uid) return;
  if (!current) await requireFreeName(resources.budgets, harness, world);
  await world.kit.api.apply(resources.budgets, harness, budgetOf(harness));
}

async function requireFreeName(resource: Resource, harness: HarnessView, world: World): Promise<void> {
  const existing = await world.kit.api.get<Served>(resource, harness);
  if (existing && existing.metadata.labels?.[labels.harness] !== harness.name)
    throw new NameInUse(`It is a ${resource.kind}.`);
}

/** The API server understood and said no: a quota, an admission policy, or a field that it finds invalid. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 403, 422].includes(error.code);
}
