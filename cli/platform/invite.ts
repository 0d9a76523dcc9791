import { measure } from '../../egress/identity/initdata.ts';
import { describeCandidate } from '../../egress/identity/attested.ts';
import { Refusal, UsageError } from '../failure.ts';
import { formatInvitation } from '../holder/invitation.ts';
import { parseRelayAddress } from '../holder/route.ts';
import { Cluster } from '../kube/cluster.ts';
import { chooseHarness } from './choose-harness.ts';
import type { KubeOptions } from '../options.ts';
import { emit, note } from '../output.ts';
import { findInstalled } from './installation.ts';

export interface InviteOptions extends KubeOptions {
  harness?: string;
  relay?: string;
  publisher?: string[];
  runtimePublisher?: string[];
  agentPublisher?: string[];
}

interface Service {
  metadata: { annotations?: Record<string, string> };
  spec: { ports: { port: number }[] };
  status?: { loadBalancer?: { ingress?: { hostname?: string; ip?: string }[] } };
}

export async function invite(options: InviteOptions): Promise<void> {
  const cluster = await Cluster.connect(options);
  const { metadata, spec } = await chooseHarness(cluster, options.harness);
  const relay = options.relay ?? (await relayAddress(cluster));
  parseRelayAddress(relay);

  const { initdata } = measure({ role: 'runtime', runtime: spec.runtime });
  const { identity, signature, platform } = await describeCandidate(initdata, spec.signature);
  const { publisher = [], runtimePublisher = [], agentPublisher = [] } = options;
  // Never taken from the Harness: whoever can edit that could name themselves.
  const runtimePublishers = [...new Set([...publisher, ...runtimePublisher])];
  const agentPublishers = [...new Set([...publisher, ...agentPublisher])];
  if (runtimePublishers.length > 0 && !runtimePublishers.includes(signature?.publisher ?? '')) {
    throw new Refusal(
      `Harness ${metadata.name} is not signed by a publisher that you named. Run "holdfast sign" on it, and apply it.`,
    );
  }

  const invitation = {
    relay,
    namespace: cluster.namespace,
    harness: metadata.name,
    identity,
    runtimePublishers,
    agentPublishers,
  };
  const link = formatInvitation(invitation);
  emit(options, { link, ...invitation }, link);
  note(`The holder runs: holdfast join LINK${platform === 'simulated' ? ' --allow-simulated' : ''}`);
  if (runtimePublishers.length === 0)
    note('It names no --publisher, so each upgrade will need their consent, and a new link.');
}

async function relayAddress(cluster: Cluster): Promise<string> {
  const [service, another] = await findInstalled<Service>(cluster, '/api/v1', 'services', 'holdfast-relay');
  const { hostname, ip } = service?.status?.loadBalancer?.ingress?.[0] ?? {};
  const host = hostname ?? (ip?.includes(':') ? `[${ip}]` : ip);
  const address =
    service?.metadata.annotations?.['holdfast.dev/relay-address'] ??
    (host && `${host}:${service?.spec.ports[0]?.port}`);
  if (address && !another) return address;
  throw new UsageError('Say where holders reach the relay: --relay HOST:PORT.');
}
