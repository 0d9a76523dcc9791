// What someone with the cluster, and no wallet, can read.
import type { V1PodList } from '@kubernetes/client-node';
import type { Site } from './site.ts';

export async function everyObject(site: Site): Promise<string> {
  const kinds = await site.kubectl.run('api-resources', '--verbs=list', '--namespaced', '--output=name');
  const { items } = await site.kubectl.get<{ items: { kind: string; data?: Record<string, string> }[] }>(
    kinds.replaceAll('\n', ','),
  );
  const secrets = items.flatMap(({ kind, data = {} }) => (kind === 'Secret' ? Object.values(data).map(atob) : []));
  return [JSON.stringify(items), ...secrets].join('\n');
}

export async function everyLog(site: Site, tail = -1): Promise<string> {
  const { items } = await site.kubectl.get<V1PodList>('pods');
  const logs = items.map(({ metadata }) =>
    site.kubectl
      .run('logs', `pod/${metadata?.name}`, '--all-containers', '--prefix', `--tail=${tail}`)
      .catch(() => `[pod/${metadata?.name}] has no log`),
  );
  return (await Promise.all(logs)).filter(Boolean).join('\n');
}

/** For the reader of a failure. */
export async function summary(site: Site): Promise<string> {
  const conditions = `--output=jsonpath={range .items[*]}{.kind}/{.metadata.name}: {.status}{"\\n"}{end}`;
  const parts = await Promise.allSettled([
    site.kubectl.run('get', 'pods,pvc'),
    site.kubectl.run('get', 'harnesses,holders,agents', conditions),
    site.kubectl.run('get', 'events', '--field-selector=type=Warning,reason!=Unhealthy'),
    everyLog(site, 15),
  ]);
  const texts = parts.map((part) => (part.status === 'fulfilled' ? part.value : String(part.reason)));
  return [`The state of namespace ${site.namespace}:`, ...texts].join('\n\n');
}
