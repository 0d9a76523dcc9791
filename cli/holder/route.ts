import { resolve } from 'node:path';
import type { ConnectOptions } from '../../egress/ratls/connect.ts';
import { relayName } from '../../gateway/api/relay-name.ts';
import { UsageError } from '../failure.ts';
import { Cluster } from '../kube/cluster.ts';
import { pathOf, type StoredHolder } from '../kube/resources.ts';
import type { HolderOptions } from '../options.ts';
import { NotYet } from '../poll.ts';
import type { Place, Route } from '../wallet/enrolment.ts';

export interface Destination extends Place {
  route: Route;
}

export function parseRelayAddress(address: string): { host: string; port: number } {
  const [, bracketed, plain, port = '443'] = /^(?:\[([\da-f:.]+)]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(address) ?? [];
  const host = bracketed ?? plain;
  if (!host || Number(port) < 1 || Number(port) > 65_535) {
    throw new UsageError(
      `"${address}" is not a relay's address. Write it as HOST:PORT, such as agents.example.com:443.`,
    );
  }
  return { host, port: Number(port) };
}

export function clusterRoute(cluster: Cluster, { kubeconfig }: HolderOptions): Route {
  return { kind: 'cluster', context: cluster.context, kubeconfig: kubeconfig && resolve(kubeconfig) };
}

/** The remembered route, unless the command line names another. */
export async function routeFor(remembered: Route, options: HolderOptions): Promise<Route> {
  if (options.relay) return { kind: 'relay', address: options.relay };
  if (options.kubeconfig ?? options.context) return clusterRoute(await Cluster.connect(options), options);
  return remembered;
}

export function clusterAt({ namespace, route }: Destination): Promise<Cluster> | undefined {
  return route.kind === 'cluster' ? Cluster.connect({ ...route, namespace }) : undefined;
}

export async function holdersWithKey(cluster: Cluster, key: string, harness?: string): Promise<StoredHolder[]> {
  const holders = (await cluster.list<StoredHolder>(pathOf(cluster, 'holders'))).filter(
    ({ spec }) => spec.publicKey === key && (harness === undefined || spec.harness === harness),
  );
  if (holders.length > 0) return holders;
  throw new NotYet(
    `Namespace ${cluster.namespace} has no Holder ${harness ? `of harness ${harness} ` : ''}with this wallet's key, ${key}. Apply one, or name another namespace with -n.`,
  );
}

/** Neither way is trusted: each only carries bytes to a pod, which must then prove what it is. */
export async function transportTo(
  destination: Destination,
  key: string,
): Promise<Pick<ConnectOptions, 'open' | 'servername'>> {
  const { namespace, harness, route } = destination;
  const servername = relayName(key, harness, namespace);
  if (route.kind === 'relay') return { open: parseRelayAddress(route.address), servername };
  const cluster = await Cluster.connect({ ...route, namespace });
  // Not within the handshake's deadline. A failure is the first connection's, so that `wallet serve` tries again.
  let signIn: Promise<void> | undefined = cluster.signIn();
  await signIn.catch(() => undefined);
  const { openRelay } = await import('../kube/relay.ts');
  return {
    servername,
    async open() {
      await signIn?.finally(() => (signIn = undefined));
      // The relay would only hang up, without saying why.
      const holders = await holdersWithKey(cluster, key, harness);
      if (holders.some(({ status }) => status?.pod)) return openRelay(cluster);
      throw new NotYet(`The Holder has no pod yet (${holders[0]?.status?.state ?? 'the operator has not seen it'}).`);
    },
  };
}
