import type { Cluster } from '../kube/cluster.ts';

/** The chart's objects of one component: those in the working namespace if it has any, else all in the cluster. */
export async function findInstalled<T>(cluster: Cluster, api: string, plural: string, component: string): Promise<T[]> {
  const selector = `app.kubernetes.io/name=${component}`;
  const local = await cluster.list<T>(`${api}/namespaces/${cluster.namespace}/${plural}`, selector);
  return local.length > 0 ? local : cluster.list<T>(`${api}/${plural}`, selector);
}
