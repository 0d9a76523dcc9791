import { labels } from '../../crds/annotations.ts';
import type { HolderStatus } from '../../crds/status.ts';
import { parseRelayName, relayName } from '../../gateway/api/relay-name.ts';
import type { RawHolder } from '../cache/holder-view.ts';
import { podView } from '../cache/workload-views.ts';
import { Informer } from '../kit/informer.ts';
import type { Kit } from '../kit/kit.ts';
import { cachedOf } from '../kit/resource.ts';
import { resources } from '../resources.ts';

function routeOf({ metadata, spec, status }: RawHolder) {
  const serverName = relayName(spec.publicKey, spec.harness, metadata.namespace);
  return { ...cachedOf(metadata), serverName, pod: (status as HolderStatus | undefined)?.pod };
}

export function watchRoutes(kit: Kit, namespaces: string[]) {
  const groupsOf = ({ serverName }: { serverName: string }) => [serverName];
  const holders = new Informer<RawHolder, ReturnType<typeof routeOf>>(kit, {
    resource: resources.holders,
    namespaces,
    strip: routeOf,
    groupsOf,
  });
  const pods = new Informer(kit, {
    resource: resources.pods,
    namespaces,
    labelSelector: labels.harness,
    strip: podView,
  });
  return {
    synced: Promise.all([holders.synced, pods.synced]),

    /** A caller's text is only ever a key into the caches. The answer is a pod of the named harness, or nothing. */
    addressOf: (serverName: string): string | undefined => {
      const name = parseRelayName(serverName);
      const route = holders.group(serverName).find(({ pod }) => pod);
      const pod = name && route && pods.get(`${name.namespace}/${route.pod}`);
      return pod?.ordinal !== undefined && pod.harnessKey === `${name?.namespace}/${name?.harness}`
        ? pod.ip
        : undefined;
    },
  };
}
