import { expect, test } from '@jest/globals';
import { parseInput } from '../../crds/parse-input.ts';
import { testImage } from '../../e2e/services/peers.fixture.ts';
import { INITDATA_ANNOTATION, SIGNATURE_ANNOTATION } from '../../egress/identity/measured-pod.ts';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { loadAttester } from '../../egress/ratls/attester.ts';
import { frontFileSchema } from './front-file.ts';
import { frontManifest } from './manifest.ts';

const key = generateSigningKey();
const upstream = { url: 'http://127.0.0.1:8000/mcp', container: { image: testImage, command: ['serve'] } };
const base = { role: 'tool', name: 'web_search', image: testImage, platform: 'simulated', upstream };
const fileWith = (fields: object = {}) =>
  parseInput(frontFileSchema, { ...base, callers: { publisher: key.publicKey }, ...fields });

test('the printed pod proves the printed identity, signed by the publisher', async () => {
  const withGpu = { ...upstream, container: { ...upstream.container, gpus: 1 } };
  const resources = { limits: { memory: '8Gi' } };
  const options = { namespace: 'tools', publisher: { key, serial: 3 } };
  const { identity, url, objects } = await frontManifest(fileWith({ upstream: withGpu, pod: { resources } }), options);
  const [deployment, service] = objects as any[];
  const { metadata, spec } = deployment.spec.template;

  const attester = await loadAttester({
    HOLDFAST_INITDATA: metadata.annotations[INITDATA_ANNOTATION],
    HOLDFAST_SIGNATURE: metadata.annotations[SIGNATURE_ANNOTATION],
  });
  expect(attester.identity).toBe(identity);
  expect(attester.signature).toEqual({ publisher: key.publicKey, role: 'tool', name: 'web_search', serial: 3 });
  expect(url).toBe('https://web-search.tools:8443/mcp');
  expect(spec.containers).toMatchObject([
    { name: 'front' },
    { name: 'upstream', resources: { limits: { memory: '8Gi', 'nvidia.com/pgpu': 1 } } },
  ]);
  expect(deployment.spec.strategy.rollingUpdate).toEqual({ maxSurge: 0, maxUnavailable: 1 });
  expect(metadata.labels).toMatchObject(service.spec.selector);
});

test('the upstream and the callers are part of the identity, and scheduling is not', async () => {
  const identityWith = async (fields: object) => (await frontManifest(fileWith(fields))).identity;
  const identities = await Promise.all(
    [
      {},
      { upstream: { url: 'https://mail.example/mcp' } },
      { upstream: { ...upstream, container: { ...upstream.container, env: { DEBUG: '1' } } } },
      { callers: { publisher: key.publicKey, minSerial: 2 } },
    ].map(identityWith),
  );
  expect(new Set(identities).size).toBe(4);
  expect(await identityWith({ pod: { replicas: 3, nodeSelector: { a: 'b' } } })).toBe(identities[0]);
});

test('an outside upstream gets no container, and its API key comes from a Secret', async () => {
  const file = fileWith({ upstream: { url: 'https://mail.example/mcp', apiKey: true }, pod: { apiKeySecret: 'mail' } });
  const { containers } = ((await frontManifest(file)).objects[0] as any).spec.template.spec;
  expect(containers).toHaveLength(1);
  const valueFrom = { secretKeyRef: { name: 'mail', key: 'apiKey' } };
  expect(containers[0].env).toContainEqual({ name: 'HOLDFAST_UPSTREAM_KEY', valueFrom });
});

test.each([
  ['callers', { callers: {} }],
  ['callers.anyRuntime', { callers: { anyRuntime: true } }],
  ['upstream.url', { upstream: { ...upstream, url: 'http://mail.example/mcp' } }],
  ['upstream.url', { upstream: { ...upstream, url: 'http://127.0.0.1:8080/mcp' } }],
  ['upstream.url', { upstream: { url: 'https://mail.example/mcp?key=secret' } }],
  ['upstream.container.image', { upstream: { ...upstream, container: { image: 'mail:latest', command: ['serve'] } } }],
  ['pod.apiKeySecret', { upstream: { ...upstream, apiKey: true } }],
  ['guests', { platform: 'snp' }],
  ['pod.runtimeClassName', { platform: 'snp', guests: [{ snp: { measurement: 'a'.repeat(96) } }] }],
])('a file with a wrong %s is refused with that field', (field, fields) => {
  expect(() => fileWith(fields)).toThrow(field);
});
