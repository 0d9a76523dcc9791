import { cp, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { startControlPlane, type ControlPlane } from '../e2e/cluster/control-plane.ts';
import { waitFor } from '../e2e/cluster/wait.ts';
import { loadOperatorKey } from '../operator/operator-key.ts';
import { parseOperatorOptions } from '../operator/options.ts';
import { requireCurrentCrds } from '../operator/served-schema.ts';
import { kitFor } from '../operator/testing/kit.fixture.ts';

const chart = `${import.meta.dirname}/holdfast`;
let plane: ControlPlane;
const kits: any[] = [];
beforeAll(async () => void (plane = await startControlPlane()), 180_000);
afterAll(() => {
  for (const kit of kits) kit.stop();
  return plane.stop();
});

const settings = (values: string[]) => values.flatMap((value) => ['--set', value]);
const install = (namespace: string, from: string, ...values: string[]) =>
  plane.kubectl.helm(
    'upgrade',
    '--install',
    'holdfast',
    from,
    '-n',
    namespace,
    '--create-namespace',
    ...settings(values),
  );
const render = async (...values: string[]) =>
  parseAllDocuments(await plane.kubectl.helm('template', 'holdfast', chart, ...settings(values))).flatMap(
    (document) => document.toJS() ?? [],
  );
const may = (account: string, ...question: string[]) =>
  plane.kubectl.run('auth', 'can-i', ...question, `--as=system:serviceaccount:${account}`).then(
    () => true,
    ({ stdout }) => !stdout.startsWith('no'),
  );
async function apiAs(namespace: string) {
  kits.push(kitFor(await plane.kubeconfigFor(namespace, 'holdfast-operator')));
  return kits.at(-1).api;
}

test('the operator names a field that old CRDs lack, and an upgrade of the release brings it', async () => {
  const old = await mkdtemp(`${tmpdir()}/holdfast-chart-`);
  await cp(chart, old, { recursive: true });
  const file = `${old}/templates/crds/agents.yaml`;
  await writeFile(file, (await readFile(file, 'utf8')).replace(' skippedSlots:', ' skipped:'));
  await install('system', old).finally(() => rm(old, { recursive: true }));
  const api = await apiAs('system');
  await waitFor('the complaint', () =>
    requireCurrentCrds(api).catch(({ message }) => message.includes('lack Agent.status.skippedSlots.')),
  );
  await install('system', chart);
  await waitFor('the new schema', () => requireCurrentCrds(api).then(() => true));
});

test("resources and the operator's key outlive an uninstall", async () => {
  const { publicKey } = await loadOperatorKey(await apiAs('system'), 'system');
  await plane.kubectl.apply([
    {
      apiVersion: 'holdfast.dev/v1alpha1',
      kind: 'Holder',
      metadata: { name: 'alice' },
      spec: { harness: 'main', publicKey },
    },
  ]);
  await plane.kubectl.helm('uninstall', 'holdfast', '-n', 'system');
  await install('system', chart);
  const api = await apiAs('system');
  // The API server remembers the deleted account of that name for a moment.
  expect((await waitFor('the key', () => loadOperatorKey(api, 'system'))).publicKey).toBe(publicKey);
  expect(await plane.kubectl.run('get', 'holders', '-o=name')).toBe('holder.holdfast.dev/alice');
});

test('the operator cannot read secrets, delete volumes, enter pods or edit a Harness or Holder', async () => {
  const asked = [
    'list secrets',
    'get secrets/other -n system',
    'delete pvc',
    'create pods',
    'create pods --subresource=exec',
    'patch harnesses',
    'patch holders',
    'delete statefulsets',
  ];
  for (const question of asked)
    expect([question, await may('system:holdfast-operator', ...question.split(' '))]).toEqual([question, false]);
  expect(await may('system:holdfast-relay', 'get', 'secrets/holdfast-operator-key', '-n', 'system')).toBe(false);
  expect(await may('system:holdfast-operator', 'patch', 'pvc')).toBe(true);
});

test('namespace-scoped releases coexist, each with rights in its own namespace only', async () => {
  const before = await plane.kubectl.run('get', 'clusterroles,clusterrolebindings', '-o=name');
  for (const namespace of ['red', 'blue'])
    await install(namespace, chart, 'crds.install=false', `watchNamespaces={${namespace}}`);
  expect(await plane.kubectl.run('get', 'clusterroles,clusterrolebindings', '-o=name')).toBe(before);
  expect(
    await Promise.all(
      ['red', 'blue'].map((namespace) => may('red:holdfast-operator', 'list', 'agents', '-n', namespace)),
    ),
  ).toEqual([true, false]);
  await requireCurrentCrds(await apiAs('red'));
});

const everything = [
  ...[
    'ledger.claim=ledger',
    'ledger.otlp.url=http://collector:4318/v1/logs',
    'ledger.otlp.headersSecret=otlp',
    'askWebhook.secret=push',
  ],
  ...[
    'collateral.configMap=collateral',
    'collateral.amdUrl=http://kds',
    'allowSimulated=true',
    'monitoring.objectMetrics=true',
  ],
  ...['relay.address=relay.example:443', 'nodeSelector.pool=system', `image.digest=sha256:${'a'.repeat(64)}`],
];

test('with every option set, both pods pass restricted Pod Security and the operator understands its flags', async () => {
  await plane.kubectl.run('create', 'namespace', 'strict');
  await plane.kubectl.run('label', 'namespace', 'strict', 'pod-security.kubernetes.io/enforce=restricted');
  await install('strict', chart, 'crds.install=false', ...everything);
  const { items } = await plane.kubectl.get<any>('deployments', '-n', 'strict');
  expect(items.map(({ spec }: any) => spec.replicas)).toEqual([2, 2]);
  await plane.kubectl.apply(
    items.map(({ metadata: { name }, spec }: any) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, namespace: 'strict' },
      spec: spec.template.spec,
    })),
  );

  const [{ args, image }] = items[0].spec.template.spec.containers;
  expect(image).toBe(`holdfast@sha256:${'a'.repeat(64)}`);
  expect(parseOperatorOptions(args.slice(1))).toMatchObject({
    allowSimulated: true,
    collateralDir: '/collateral',
    ledgerFile: '/ledger/ledger.jsonl',
    watchNamespaces: [],
  });
});

test('simulation is off by default, and monitoring objects appear only when asked for', async () => {
  const plain = await render();
  expect(JSON.stringify(plain)).not.toMatch(/allow-simulated|monitoring\.coreos\.com/);
  const monitored = await render(
    'monitoring.podMonitor=true',
    'monitoring.alerts=true',
    'monitoring.dashboard=true',
    'monitoring.runbookUrl=https://wiki.example/holdfast',
  );
  const named = (kind: string) => monitored.find((object) => object.kind === kind);
  expect(named('PodMonitor').spec.podMetricsEndpoints).toEqual([{ port: 'metrics', honorLabels: true }]);
  expect(named('PrometheusRule').spec.groups[0].rules[0].annotations.runbook_url).toBe(
    'https://wiki.example/holdfast#holdfastnoleader',
  );
  expect(JSON.parse(named('ConfigMap').data['holdfast.json']).title).toBe('Holdfast');
});

test("the API server can be let in to a harness pod's health port, and to no other", async () => {
  const rules = async (...values: string[]) =>
    (await render(...values)).find(({ metadata }) => metadata.name === 'holdfast-harnesses').spec.ingress;
  expect(await rules('networkPolicy.apiServerFrom[0].ipBlock.cidr=10.0.0.0/28')).toEqual([
    ...(await rules()),
    { ports: [{ port: 8080 }], from: [{ ipBlock: { cidr: '10.0.0.0/28' } }] },
  ]);
});

test.each([
  'allowSimulatd=true',
  'replicas=two',
  'image.digest=latest',
  'askWebhook.url=ftp://x',
  'ledger.stdout=true,ledger.claim=x',
])('the value %s is refused', (value) => expect(render(value)).rejects.toThrow(/values don't meet|not both/));
