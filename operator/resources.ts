import type { Resource } from './kit/resource.ts';

const apiVersion = 'holdfast.dev/v1alpha1';

export const resources = {
  harnesses: { apiVersion, kind: 'Harness', plural: 'harnesses' },
  holders: { apiVersion, kind: 'Holder', plural: 'holders' },
  agents: { apiVersion, kind: 'Agent', plural: 'agents' },
  pods: { apiVersion: 'v1', kind: 'Pod', plural: 'pods' },
  claims: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims' },
  secrets: { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' },
  statefulSets: { apiVersion: 'apps/v1', kind: 'StatefulSet', plural: 'statefulsets' },
  budgets: { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets' },
} as const satisfies Record<string, Resource>;

export function ownedBy({ apiVersion, kind }: Resource, { name, uid }: { name: string; uid: string }) {
  return [{ apiVersion, kind, name, uid, controller: true }];
}
