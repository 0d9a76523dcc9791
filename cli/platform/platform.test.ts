import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { annotations } from '../../crds/annotations.ts';
import { API_VERSION } from '../../crds/resource.ts';
import { startControlPlane, type ControlPlane } from '../../e2e/cluster/control-plane.ts';
import { Kubectl } from '../../e2e/cluster/kubectl.ts';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { runtimeConfiguration, someKey } from '../../egress/identity/configuration.fixture.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { parseInvitation } from '../holder/invitation.ts';
import { holdfast, holdfastJson, start, useHome } from '../terminal.fixture.ts';

const home = useHome();
let plane: ControlPlane;
let kubectl: Kubectl;
const configuration = runtimeConfiguration();

const object = (kind: string, name: string, spec: object, labels = {}) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, labels },
  spec,
});
const setStatus = (resource: string, status: object) => kubectl.patch(resource, { status }, '--subresource=status');
const annotationsOf = async (resource: string) => (await kubectl.get<any>(resource)).metadata.annotations ?? {};

beforeAll(async () => {
  plane = await startControlPlane();
  kubectl = new Kubectl(plane.kubeconfig, 'default');
  const chart = new URL('../../charts/holdfast', import.meta.url).pathname;
  await kubectl.apply(await kubectl.helm('template', 'holdfast', chart, '--show-only=templates/crds/*'));
  await kubectl.run('wait', '--for=condition=Established', 'crd', '--all');
  await kubectl.apply([
    object('Harness', 'main', { runtime: configuration.runtime, runtimeClassName: 'kata' }),
    object('Holder', 'alice', { harness: 'main', publicKey: someKey }),
    object('Agent', 'digest', { holder: 'alice', instructions: 'x', runOnRequest: true }, { team: 'red' }),
    object('Agent', 'triage', { holder: 'alice', instructions: 'x' }, { team: 'red' }),
    object('Agent', 'other', { holder: 'bob', instructions: 'x' }),
  ]);
}, 300_000);
afterAll(() => plane?.stop());
beforeEach(() => {
  delete process.env.HOLDFAST_WALLET;
  Object.assign(process.env, { KUBECONFIG: plane.kubeconfig, XDG_CONFIG_HOME: home() });
});

test('pausing by selector sets an annotation on those Agents alone, and never writes a spec', async () => {
  expect(await holdfastJson('agent', 'pause', '-l', 'team=red')).toMatchObject([
    { name: 'digest' },
    { name: 'triage' },
  ]);
  expect((await kubectl.get<any>('agent/digest')).metadata).toMatchObject({
    generation: 1,
    annotations: { [annotations.paused]: 'true' },
  });
  expect(await annotationsOf('agent/other')).toEqual({});
  await holdfastJson('agent', 'resume', '--holder', 'alice');
  expect(await annotationsOf('agent/digest')).toEqual({});
});

test('a run is requested only where the definition allows it', async () => {
  const { code, stdout } = await holdfast('agent', 'run', 'digest', 'triage');
  expect([code, stdout]).toEqual([1, expect.stringMatching(/digest: run requested\ntriage: .*runOnRequest/)]);
  expect(Object.keys(await annotationsOf('agent/digest'))).toEqual([annotations.runRequestedAt]);
  expect(await annotationsOf('agent/triage')).toEqual({});
});

test.each([
  [['agent', 'pause'], 2, 'Name an Agent'],
  [['agent', 'pause', 'digest', '--all'], 2, 'not both'],
  [['agent', 'pause', 'nobody'], 1, 'not found'],
  [['agent', 'pause', '-l', 'team=blue'], 1, 'No Agent'],
  [['status', '--context', 'nowhere'], 2, 'no context "nowhere"'],
  [['invite'], 2, '--relay'],
  [['invite', '--relay', 'https://example.com/'], 2, 'HOST:PORT'],
  [['invite', '--relay', 'example.com', '--publisher', someKey], 1, 'not signed by'],
  [['holder', 'purge', 'alice'], 2, '--yes'],
])('%j exits with %i and says why', async (args, code, words) => {
  expect(await holdfast(...args)).toMatchObject({ code, stderr: expect.stringContaining(words) });
});

test('status gives the reason for whatever needs attention', async () => {
  const stalled = {
    type: 'Stalled',
    status: 'True',
    reason: 'BadSignature',
    message: 'Sign again.',
    observedGeneration: 1,
  };
  await setStatus('agent/other', {
    state: 'BadSignature',
    conditions: [{ ...stalled, lastTransitionTime: '2027-01-01T00:00:00Z' }],
  });
  const { stdout } = await holdfast('status');
  expect(stdout).toMatch(/Agent other +BadSignature: Sign again\./);
  expect(stdout).toMatch(/Harness main +The platform is simulated/);
});

test('an invitation carries the identity that the Harness measures to', async () => {
  const { link } = await holdfastJson('invite', '--relay', '[::1]:8443', '--agent-publisher', someKey);
  expect(parseInvitation(link)).toEqual({
    relay: '[::1]:8443',
    namespace: 'default',
    harness: 'main',
    identity: measure(configuration).digest,
    runtimePublishers: [],
    agentPublishers: [someKey],
  });
});

test('doctor names each thing that the cluster lacks, and sees it mended', async () => {
  const failing = async () => {
    const { checks } = JSON.parse((await holdfast('doctor', '-o', 'json')).stdout);
    return checks.filter(({ result }: any) => result === 'failed').map(({ check }: any) => check);
  };
  await kubectl.run('label', 'namespace/default', 'pod-security.kubernetes.io/enforce=baseline');
  expect(await failing()).toEqual(['Operator', 'Runtime class', 'Nodes', 'Block storage', 'Pod Security']);

  await kubectl.run('label', '--overwrite', 'namespace/default', 'pod-security.kubernetes.io/enforce=privileged');
  const isDefault = { 'storageclass.kubernetes.io/is-default-class': 'true' };
  await kubectl.apply([
    { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'kata' }, handler: 'kata' },
    {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'fast', annotations: isDefault },
      provisioner: 'ebs.csi.aws.com',
    },
  ]);
  expect(await failing()).toEqual(['Operator', 'Nodes']);
  expect((await holdfast('doctor')).stdout).toMatch(/warning +Block storage .* reclaimPolicy: Retain/);

  const labels = { 'amd.feature.node.kubernetes.io/snp': 'true' };
  await kubectl.apply([{ apiVersion: 'v1', kind: 'Node', metadata: { name: 'a', labels } }]);
  for (const [version, finding] of [
    ['1.7.27', /FAILED +Nodes .* containerd 1/],
    ['2.1.0', /warning +Nodes .* one ready node/],
  ] as const) {
    const nodeInfo = { containerRuntimeVersion: `containerd://${version}` };
    await setStatus('node/a', { nodeInfo, conditions: [{ type: 'Ready', status: 'True' }] });
    expect((await holdfast('doctor', '--platform=snp')).stdout).toMatch(finding);
  }
});

test('a move picks the emptiest other pod, and takes its annotation away once the holder is there', async () => {
  await kubectl.patch('harness/main', { spec: { replicas: 3 } });
  await setStatus('harness/main', {
    pods: [1, 7, 2].map((holders, ordinal) => ({ name: `main-${ordinal}`, state: 'Ready', holders })),
  });
  await setStatus('holder/alice', { pod: 'main-0' });
  const { finished } = start('holder', 'move', 'alice');
  expect(await waitFor('the request', async () => (await annotationsOf('holder/alice'))[annotations.moveTo])).toBe(
    'main-2',
  );
  await setStatus('holder/alice', { pod: 'main-2' });
  expect((await finished).stdout).toBe('Moved alice from main-0 to main-2.\n');
  expect(await annotationsOf('holder/alice')).toEqual({});
});

test('a purge deletes the Holder only after the folder is gone', async () => {
  expect((await holdfast('holder', 'purge', 'alice', '--yes', '--wait', '0')).code).toBe(1);
  expect(await annotationsOf('holder/alice')).toEqual({ [annotations.purge]: someKey });
  await setStatus('holder/alice', { state: 'Purged' });
  await holdfastJson('holder', 'purge', 'alice', '--yes');
  expect(await kubectl.run('get', 'holders', '-o', 'name')).toBe('');
});
