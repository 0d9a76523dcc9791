import { hash } from 'node:crypto';

/** Stands for a holder's key in a TLS server name, whose labels are too short and ignore case. */
function relayLabelOf(holderKey: string): string {
  return hash('sha256', holderKey).slice(0, 32);
}

/** The TLS server name under which a wallet asks the relay for its holder's pod. */
export function relayName(holderKey: string, harness: string, namespace: string): string {
  return `${relayLabelOf(holderKey)}.${harness}.${namespace}.holdfast`;
}

export function parseRelayName(name: string): { label: string; harness: string; namespace: string } | undefined {
  const [, label, harness, namespace] =
    /^([0-9a-f]{32})\.([a-z0-9-]{1,63})\.([a-z0-9-]{1,63})\.holdfast$/.exec(name) ?? [];
  return label && harness && namespace ? { label, harness, namespace } : undefined;
}
