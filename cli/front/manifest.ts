import { upstreamKeyVariable } from '../../egress/front/configuration.ts';
import { signIdentity } from '../../egress/identity/identity-signature.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { measuredPod } from '../../egress/identity/measured-pod.ts';
import { RATLS_PORT } from '../../egress/identity/pod-shape.ts';
import type { SigningKey } from '../../egress/keys/signing-key.ts';
import type { FrontFile } from './front-file.ts';

export interface ManifestOptions {
  namespace?: string;
  publisher?: { key: SigningKey; serial: number };
}

export interface FrontManifest {
  identity: string;
  signature?: string;
  /** What a Harness lists as the peer's `url`. */
  url: string;
  objects: object[];
}

export async function frontManifest(file: FrontFile, options: ManifestOptions = {}): Promise<FrontManifest> {
  const { namespace, publisher } = options;
  const { role, pod, ...front } = file;
  const { replicas, apiKeySecret, amdUrl, intelUrl, collateralConfigMap, resources, labels, ...scheduling } = pod;

  const identity = measure({ role, front }).digest;
  const claims = { role, name: front.name, platform: front.platform, identity };
  const signature = publisher && (await signIdentity({ ...claims, serial: publisher.serial }, publisher.key));
  const variables = {
    ...(apiKeySecret && {
      [upstreamKeyVariable]: { valueFrom: { secretKeyRef: { name: apiKeySecret, key: 'apiKey' } } },
    }),
    ...(amdUrl && { HOLDFAST_AMD_URL: { value: amdUrl } }),
    ...(intelUrl && { HOLDFAST_INTEL_URL: { value: intelUrl } }),
    ...(collateralConfigMap && {
      HOLDFAST_COLLATERAL: { valueFrom: { configMapKeyRef: { name: collateralConfigMap, key: 'collateral' } } },
    }),
  };
  const { annotations, spec } = measuredPod({ role, front }, { signature, variables });
  const gpus = front.upstream.container?.gpus;
  const sized = gpus ? { ...resources, limits: { ...resources?.limits, 'nvidia.com/pgpu': gpus } } : resources;
  // The resources are for the server, if it runs here.
  const containers = spec.containers.map((each) =>
    each === spec.containers.at(-1) ? { ...each, resources: sized } : each,
  );

  const name = front.name.replaceAll('_', '-');
  const selector = { 'app.kubernetes.io/name': 'holdfast-front', 'app.kubernetes.io/instance': name };
  const metadata = { name, namespace, labels: selector, annotations: { 'holdfast.dev/identity': identity } };
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: {
      replicas,
      // The new pod would wait for ever for the GPU that the old one holds.
      ...(gpus && { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } }),
      selector: { matchLabels: selector },
      template: {
        metadata: { labels: { ...labels, ...selector }, annotations },
        spec: { ...scheduling, ...spec, containers },
      },
    },
  };
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { selector, ports: [{ name: 'ratls', port: RATLS_PORT, targetPort: 'ratls' }] },
  };
  const host = namespace ? `${name}.${namespace}` : name;
  const url = `https://${host}:${RATLS_PORT}/${role === 'model' ? 'v1' : 'mcp'}`;
  return { identity, signature, url, objects: [deployment, service] };
}
