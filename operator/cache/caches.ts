import { labels } from '../../crds/annotations.ts';
import { Informer } from '../kit/informer.ts';
import type { Kit } from '../kit/kit.ts';
import type { Resource, Served } from '../kit/resource.ts';
import { resources } from '../resources.ts';
import { agentGroupOf, agentView, type AgentView } from './agent-view.ts';
import { harnessView } from './harness-view.ts';
import { holderView, type HolderView } from './holder-view.ts';
import { childView, claimView, podView, statefulSetView, type ChildView } from './workload-views.ts';

/** Every replica keeps these, so a new leader starts warm. */
export function watchCluster(kit: Kit, namespaces: string[]) {
  const children = <Raw extends Served, T extends ChildView>(resource: Resource, strip: (raw: Raw) => T) =>
    new Informer(kit, {
      resource,
      namespaces,
      labelSelector: labels.harness,
      strip,
      groupsOf: (child) => [child.harnessKey],
    });
  return {
    harnesses: new Informer(kit, { resource: resources.harnesses, namespaces, strip: harnessView }),
    holders: new Informer(kit, {
      resource: resources.holders,
      namespaces,
      strip: holderView,
      groupsOf: (holder: HolderView) => [holder.harnessKey, holder.folderKey],
    }),
    agents: new Informer(kit, {
      resource: resources.agents,
      namespaces,
      strip: agentView,
      groupsOf: (agent: AgentView) => [agent.holderKey, agentGroupOf(agent.holderKey, agent.definition.id)],
    }),
    pods: children(resources.pods, podView),
    claims: children(resources.claims, claimView),
    statefulSets: children(resources.statefulSets, statefulSetView),
    budgets: children(resources.budgets, childView),
  };
}

export type Caches = ReturnType<typeof watchCluster>;
