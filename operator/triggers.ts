// Which change wakes which reconciler. Changes come from two sides: the API server's caches and the pods' mirrors.
import { isDeepStrictEqual } from 'node:util';
import type { HolderState } from '../gateway/api/state.ts';
import { agentGroupOf } from './cache/agent-view.ts';
import { folderKeyOf, type HolderView } from './cache/holder-view.ts';
import type { UserView } from './cache/user-object.ts';
import type { PodView } from './cache/workload-views.ts';
import { keyOf, type ObjectRef } from './kit/resource.ts';
import type { WorkQueue } from './kit/work-queue.ts';
import { PodLink, type LinkedPod, type LinkListener, type LinkOptions } from './pods/pod-link.ts';
import type { World } from './world.ts';

/** A harness sums up many holders and pods, so their changes reach it in bundles. */
const HARNESS_DELAY_MS = 250;
const SHIPPING_DELAY_MS = 1_000;

export type Queues = Record<'harness' | 'holder' | 'agent' | 'pod', WorkQueue> &
  Record<'ledger' | 'notice', WorkQueue | undefined>;
type Statuses = Record<'harness' | 'holder' | 'agent', { touch(key: string): void }>;

function onlyStatusChanged<T extends UserView>({ before, after }: { before?: T; after?: T }): boolean {
  return (
    !!before &&
    !!after &&
    isDeepStrictEqual({ ...before, status: after.status, resourceVersion: after.resourceVersion }, after)
  );
}

const termsOf = (state?: HolderState) =>
  state && [state.phase, state.paused, state.limits, state.reclaiming, state.movingTo, state.moveFailed];

export function followChanges(world: World, queues: Queues, statuses: Statuses, linkOptions: LinkOptions) {
  const { caches, links } = world;
  const { signal } = world.kit;

  function wakeHolder(holder: HolderView): void {
    const key = keyOf(holder);
    queues.holder.add(key);
    for (const agent of caches.agents.group(key)) queues.agent.add(keyOf(agent));
  }

  function wakePods(harnessKey: string): void {
    for (const link of world.linksOf(harnessKey)) queues.pod.add(keyOf(link.pod));
    queues.harness.addAfter(harnessKey, HARNESS_DELAY_MS);
  }

  function wakePod(pod: ObjectRef & { harnessKey: string }): void {
    const placed = world.claimOf(pod)?.placements;
    for (const holder of caches.holders.group(pod.harnessKey)) {
      // Those who live elsewhere may be moving here, or looking for their folder.
      if (placed?.has(holder.publicKey)) wakeHolder(holder);
      else queues.holder.add(keyOf(holder));
    }
    wakePods(pod.harnessKey);
  }

  function listenerFor(pod: LinkedPod): LinkListener {
    const holderOf = (publicKey: string) => world.holderOfFolder(folderKeyOf(pod.harnessKey, publicKey));
    return {
      availabilityChanged: () => wakePod(pod),
      podChanged: () => queues.harness.addAfter(pod.harnessKey, HARNESS_DELAY_MS),
      holderChanged(publicKey, { before, after }) {
        const holder = holderOf(publicKey);
        if (!holder) return queues.pod.add(keyOf(pod));
        const key = keyOf(holder);
        if (!isDeepStrictEqual(termsOf(before), termsOf(after))) wakeHolder(holder);
        if (after?.ledger && after.ledger.shipped < after.ledger.head.seq)
          queues.ledger?.addAfter(key, SHIPPING_DELAY_MS);
        if (after?.asksRaised !== before?.asksRaised) queues.notice?.add(key);
        statuses.holder.touch(key);
      },
      agentChanged({ holder: publicKey, id, private: isPrivate }, { before, after }) {
        const holder = holderOf(publicKey);
        if (!holder) return;
        const agents = caches.agents.group(agentGroupOf(keyOf(holder), id));
        for (const agent of agents) queues.agent.add(keyOf(agent));
        if (agents.length === 0 || (isPrivate && !isDeepStrictEqual(before?.schedule, after?.schedule))) {
          queues.holder.add(keyOf(holder));
        }
      },
    };
  }

  function relink(key: string, pod: PodView | undefined): void {
    const link = links.get(key);
    if (link && link.pod.uid === pod?.uid && link.pod.ip === pod.ip) return;
    link?.close();
    links.delete(key);
    if (!pod?.ip || pod.ordinal === undefined) return;
    const linked = { ...pod, ip: pod.ip };
    links.set(key, new PodLink(linked, linkOptions, listenerFor(linked)));
  }

  caches.pods.listen((pod, { before, after }) => {
    const key = keyOf(pod);
    const link = links.get(key);
    relink(key, after);
    if (link !== links.get(key) || before?.deleting !== after?.deleting) wakePod(pod);
    else wakePods(pod.harnessKey);
  }, signal);
  signal.addEventListener('abort', () => links.forEach((link) => link.close()));

  caches.harnesses.listen((harness, change) => {
    const key = keyOf(harness);
    if (onlyStatusChanged(change)) return statuses.harness.touch(key);
    queues.harness.add(key);
    wakePods(key);
    caches.holders.group(key).forEach(wakeHolder);
  }, signal);

  caches.holders.listen((holder, change) => {
    const key = keyOf(holder);
    if (onlyStatusChanged(change)) return statuses.holder.touch(key);
    [holder, ...caches.holders.group(holder.folderKey)].forEach(wakeHolder);
    if (change.after) return queues.harness.addAfter(holder.harnessKey, HARNESS_DELAY_MS);
    queues.notice?.add(key);
    wakePods(holder.harnessKey);
  }, signal);

  caches.agents.listen((agent, change) => {
    if (onlyStatusChanged(change)) return statuses.agent.touch(keyOf(agent));
    queues.agent.add(keyOf(agent));
    for (const side of [change.before, change.after]) {
      if (!side) continue;
      queues.holder.addAfter(side.holderKey, 50);
      for (const namesake of caches.agents.group(agentGroupOf(side.holderKey, side.definition.id)))
        queues.agent.add(keyOf(namesake));
    }
  }, signal);

  caches.claims.listen(({ harnessKey }, { before, after }) => {
    for (const publicKey of new Set([...(before?.placements.keys() ?? []), ...(after?.placements.keys() ?? [])])) {
      if (isDeepStrictEqual(before?.placements.get(publicKey), after?.placements.get(publicKey))) continue;
      caches.holders.group(folderKeyOf(harnessKey, publicKey)).forEach(wakeHolder);
    }
    if (!before) for (const holder of caches.holders.group(harnessKey)) queues.holder.add(keyOf(holder));
    queues.harness.addAfter(harnessKey, HARNESS_DELAY_MS);
  }, signal);

  for (const children of [caches.statefulSets, caches.budgets])
    children.listen(({ harnessKey }) => queues.harness.add(harnessKey), signal);

  return { wakePod };
}
