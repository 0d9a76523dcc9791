import { randomInt } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { V1Pod } from '@kubernetes/client-node';
import { HttpRefusal, Refusal } from '../failure.ts';
import { NotYet } from '../poll.ts';
import type { Cluster } from './cluster.ts';
import { portForward } from './port-forward.ts';
import { podPath } from './resources.ts';

/** These three are as the chart sets them. */
const RELAY_SELECTOR = 'app.kubernetes.io/name=holdfast-relay';
const RELAY_PORT = 8443;
const WATCH_FLAG = '--watch-namespaces=';
const USUAL_NAMESPACE = 'holdfast-system';

/** A stream to a relay that serves the working namespace: the one way from a kubeconfig into a pod's VM. */
export async function openRelay(cluster: Cluster, releaseNamespace?: string): Promise<Duplex> {
  const relays = await findRelays(cluster, releaseNamespace);
  const ready = relays.filter(
    ({ metadata, status }) => !metadata?.deletionTimestamp && status?.containerStatuses?.every(({ ready }) => ready),
  );
  // At random, so that a retry can get past one whose node has just died.
  const { namespace, name } = ready[randomInt(ready.length || 1)]?.metadata ?? {};
  if (namespace && name) return portForward(cluster, { namespace, name }, RELAY_PORT);
  throw new NotYet(`No pod of the relay in namespace ${relays[0]?.metadata?.namespace} is ready.`);
}

async function findRelays(cluster: Cluster, releaseNamespace: string | undefined): Promise<V1Pod[]> {
  // The whole cluster comes last, since few may list it.
  const places = releaseNamespace
    ? [podPath({ namespace: releaseNamespace })]
    : new Set([podPath(cluster), podPath({ namespace: USUAL_NAMESPACE }), '/api/v1/pods']);
  let forbidden = false;
  for (const path of places) {
    const pods = await cluster.list<V1Pod>(path, RELAY_SELECTOR).catch((error: unknown) => {
      if (!(error instanceof HttpRefusal && error.status === 403)) throw error;
      forbidden = true;
      return [];
    });
    const relays = pods.filter((pod) => serves(pod, cluster.namespace));
    if (relays.length > 0) return relays;
  }
  const fix = forbidden
    ? "Ask for the right to list pods in the relay's namespace. A holder can instead pass --relay HOST:PORT."
    : 'Install the chart with relay.enabled=true.';
  throw new Refusal(
    `Found no relay for namespace ${cluster.namespace}, and a port-forward cannot enter a pod's VM without one. ${fix}`,
  );
}

function serves({ spec }: V1Pod, namespace: string): boolean {
  const args = spec?.containers.find(({ name }) => name === 'relay')?.args;
  const watched = args?.find((arg) => arg.startsWith(WATCH_FLAG))?.slice(WATCH_FLAG.length);
  return !watched || watched.split(',').includes(namespace);
}
