import type { Agent } from '../../crds/agent.ts';
import type { Harness } from '../../crds/harness.ts';
import type { Holder } from '../../crds/holder.ts';
import type { AgentStatus, Condition, HarnessStatus, HolderStatus } from '../../crds/status.ts';
import type { Cluster } from './cluster.ts';

export interface Metadata {
  name: string;
  namespace: string;
  uid: string;
  creationTimestamp: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface Stored<Spec, Status> {
  metadata: Metadata;
  spec: Spec;
  status?: Status;
}

export type StoredHarness = Stored<Harness['spec'], HarnessStatus>;
export type StoredHolder = Stored<Holder['spec'], HolderStatus>;
export type StoredAgent = Stored<Agent['spec'], AgentStatus>;

export const HOLDFAST_API = '/apis/holdfast.dev/v1alpha1';

export function pathOf(
  { namespace }: Pick<Cluster, 'namespace'>,
  plural: 'harnesses' | 'holders' | 'agents',
  name = '',
) {
  return `${HOLDFAST_API}/namespaces/${encodeURIComponent(namespace)}/${plural}${name && `/${encodeURIComponent(name)}`}`;
}

export function podPath({ namespace }: Pick<Cluster, 'namespace'>, name = ''): string {
  return `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods${name && `/${encodeURIComponent(name)}`}`;
}

export function holdingCondition(object: { status?: { conditions?: Condition[] } }, type: string) {
  return object.status?.conditions?.find((condition) => condition.type === type && condition.status === 'True');
}
