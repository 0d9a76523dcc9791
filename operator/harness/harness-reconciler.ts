import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import { occupancyOf } from '../holder/placement.ts';
import { ApiError } from '../kit/api-client.ts';
import { progressing, stalled, type Finding, type Verdict } from '../kit/conditions.ts';
import { keyOf } from '../kit/resource.ts';
import type { Outcome } from '../kit/work-queue.ts';
import { resources } from '../resources.ts';
import type { Settings, World } from '../world.ts';
import { ensureBudget, ensureClaims, ensureStatefulSet, isRefusal, NameInUse } from './children.ts';
import { podTemplateOf, type PodTemplate } from './harness-objects.ts';
import { podFactsOf } from './pod-facts.ts';
import { nextRolloutStep, type PodFacts } from './rollout.ts';
import { describeCost, upgradeCost, type UpgradeCost } from './upgrade-cost.ts';

const RECHECK_MS = 3_000;
const RETRY_REFUSED_MS = 30_000;
/** How long siblings get to copy consents to a new pod before the lack of copies is reported. */
const COPY_GRACE_MS = 30_000;

/** What the last reconcile of one generation found. The status writer reads it. */
export interface HarnessNotes {
  uid: string;
  generation: number;
  template?: PodTemplate;
  /** Why the spec is refused. */
  refusal?: Verdict;
  /** Unset until the first reconcile has an answer; null when nothing is under way. */
  work?: Verdict | null;
  blockedBy?: UpgradeCost;
  checked?: { at: number; cost: UpgradeCost | undefined };
  stunted?: { at: number; finding: Finding };
  statefulSetGeneration?: number;
}

export class HarnessReconciler {
  readonly notes = new Map<string, HarnessNotes>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  async reconcile(key: string): Promise<Outcome> {
    const harness = this.#world.caches.harnesses.get(key);
    if (!harness || harness.deleting) return void this.notes.delete(key);
    let notes = this.notes.get(key);
    if (notes?.uid !== harness.uid || notes.generation !== harness.generation) {
      notes = { uid: harness.uid, generation: harness.generation, ...admit(harness, this.#world.settings) };
      this.notes.set(key, notes);
    }
    // Pods of an earlier spec go on serving.
    if (!notes.template) return void (await this.#drainOnly(harness, undefined));

    try {
      return await this.#converge(harness, notes.template, notes);
    } catch (error) {
      if (error instanceof NameInUse) notes.work = stalled('NameInUse', error.message);
      else if (isRefusal(error)) notes.work = stalled('ChildRefused', error.message);
      else {
        notes.work ??= progressing('ReconcileFailed', error instanceof ApiError ? error.message : undefined);
        throw error;
      }
      return { at: Date.now() + RETRY_REFUSED_MS };
    }
  }

  async #converge(harness: HarnessView, template: PodTemplate, notes: HarnessNotes): Promise<Outcome> {
    const world = this.#world;
    const key = keyOf(harness);
    const factsAt = (ordinal: number) => {
      const pod = world.caches.pods.get(`${key}-${ordinal}`);
      return pod && !pod.deleting ? podFactsOf(pod, template.revision, world) : undefined;
    };
    const replicas = this.#replicasFor(harness, factsAt);
    const survey = () => Array.from({ length: replicas }, (_, ordinal) => factsAt(ordinal));

    const outdated = survey().filter((pod) => pod?.outdated) as PodFacts[];
    const forced = harness.forcedGeneration === String(harness.generation);
    // A pod knows what its consents allow only once it has them back.
    const unsure =
      !forced && outdated.some(({ contact, settled }) => contact === 'pending' || (contact === 'serving' && !settled));
    const cost = forced || unsure || outdated.length === 0 ? undefined : await this.#costOf(harness, outdated, notes);

    if (Date.now() > (notes.stunted?.at ?? 0) + RETRY_REFUSED_MS || world.caches.claims.group(key).length < replicas) {
      const finding = await ensureClaims(harness, replicas, world);
      notes.stunted = finding && { at: Date.now(), finding };
    }
    // A held template is not even written: a pod that crashed would come back with it.
    const wanted = {
      template: unsure || cost ? undefined : template,
      replicas,
      knownGeneration: notes.statefulSetGeneration,
    };
    notes.statefulSetGeneration = await ensureStatefulSet(harness, wanted, world);
    await ensureBudget(harness, world);

    if (unsure) notes.work ??= progressing('RollingOut');
    else if (cost) await this.#hold(harness, cost, notes);
    else await this.#roll(harness, survey(), forced, notes);
    if (notes.work === null && replicas > harness.spec.replicas) notes.work = this.#scaleDownVerdict(harness);
    return notes.work
      ? { at: Date.now() + RECHECK_MS }
      : notes.stunted && { at: notes.stunted.at + RETRY_REFUSED_MS + 1 };
  }

  /** An occupied pod is not scaled away, nor one that may hold the only copy of another's consents. */
  #replicasFor(harness: HarnessView, factsAt: (ordinal: number) => PodFacts | undefined): number {
    const key = keyOf(harness);
    const occupied = [...occupancyOf(key, this.#world).keys()];
    const needed = Math.max(harness.spec.replicas, ...occupied.map((ordinal) => ordinal + 1));
    const current = this.#world.caches.statefulSets.get(key)?.replicas ?? 0;
    return needed < current && !occupied.every((ordinal) => factsAt(ordinal)?.settled) ? current : needed;
  }

  #scaleDownVerdict(harness: HarnessView): Verdict {
    const { replicas, holdersPerPod } = harness.spec;
    const holders = this.#world.caches.holders.group(keyOf(harness)).filter(({ purge }) => !purge).length;
    const seats = replicas * holdersPerPod;
    return holders > seats
      ? stalled('ScaleDownBlocked', `Holders: ${holders}. Seats: ${seats}.`)
      : progressing('ScalingDown');
  }

  async #costOf(harness: HarnessView, outdated: PodFacts[], notes: HarnessNotes): Promise<UpgradeCost | undefined> {
    if (!notes.checked || Date.now() - notes.checked.at >= RECHECK_MS) {
      notes.checked = { at: Date.now(), cost: await upgradeCost(harness, outdated, this.#world) };
    }
    return notes.checked.cost;
  }

  async #hold(harness: HarnessView, cost: UpgradeCost, notes: HarnessNotes): Promise<void> {
    notes.blockedBy = cost;
    notes.work = stalled('UpgradeBlocked', describeCost(cost));
    await this.#drainOnly(harness, undefined);
  }

  async #roll(
    harness: HarnessView,
    pods: (PodFacts | undefined)[],
    forced: boolean,
    notes: HarnessNotes,
  ): Promise<void> {
    const { caches, kit, events } = this.#world;
    const key = keyOf(harness);
    const step = nextRolloutStep(pods, forced);
    if (step.kind === 'uncopied') {
      const copying = this.#world.linksOf(key).some(({ connectedAt = 0 }) => Date.now() - connectedAt < COPY_GRACE_MS);
      if (pods.length === 1 || !copying) {
        return this.#hold(harness, { lockedOutHolders: 0, uncopiedHolders: step.holders, refusingPeers: 0 }, notes);
      }
    }
    notes.blockedBy = undefined;
    notes.work = step.kind === 'done' ? null : progressing('RollingOut');
    await this.#drainOnly(harness, 'pod' in step ? step.pod : undefined);

    // Until the StatefulSet's controller has seen the template, it would put back the old pod.
    const statefulSet = caches.statefulSets.get(key);
    if (step.kind !== 'replace' || !statefulSet?.observed || statefulSet.revision !== notes.template?.revision) return;
    const pod = caches.pods.get(`${harness.namespace}/${step.pod}`);
    if (!pod || pod.revision === statefulSet.revision || kit.signal.aborted) return;
    await kit.api.delete(resources.pods, pod);
    events.record(resources.harnesses, harness, 'Normal', { reason: 'RollingOut', detail: `Replacing ${step.pod}.` });
  }

  /** Drains the named pod and no other. One that is being deleted drains by itself. */
  async #drainOnly(harness: HarnessView, name: string | undefined): Promise<void> {
    const { caches } = this.#world;
    for (const link of this.#world.linksOf(keyOf(harness))) {
      const draining = link.pod.name === name;
      if (link.connected && link.mirror.pod?.draining !== draining && !caches.pods.get(keyOf(link.pod))?.deleting) {
        await link.order({ type: 'drain', draining });
      }
    }
  }
}

function admit(harness: HarnessView, settings: Settings): { template: PodTemplate } | { refusal: Verdict } {
  if (harness.problem) return { refusal: stalled('InvalidSpec', harness.problem) };
  const { allowedRuntimeClasses: allowed, allowSimulated, operatorKey } = settings;
  const { platform } = harness.spec.runtime;
  if (platform === 'simulated' && !allowSimulated) return { refusal: stalled('SimulatedNotAllowed') };
  // The pod is privileged, so outside a VM it would own the node.
  const runtimeClassName =
    harness.spec.runtimeClassName ?? allowed.find((name) => name.includes(platform)) ?? allowed[0];
  if (!runtimeClassName || !allowed.includes(runtimeClassName)) {
    return { refusal: stalled('RuntimeClassNotAllowed', `Allowed: ${allowed.join(', ') || 'none'}.`) };
  }
  try {
    return { template: podTemplateOf(harness, { operatorKey, runtimeClassName }) };
  } catch (error) {
    if (error instanceof AttestationError) return { refusal: stalled('InvalidSpec', error.message) };
    throw error;
  }
}
