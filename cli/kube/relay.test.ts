// No port-forward reaches a harness pod here, as on a confidential node.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { someKey } from '../../egress/identity/configuration.fixture.ts';
import { relayName } from '../../gateway/api/relay-name.ts';
import { readHello } from '../../operator/relay/server-name.ts';
import { usePod, type ScriptedPod } from '../holder/pod.fixture.ts';
import { transportTo } from '../holder/route.ts';
import { probe } from '../platform/probe.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { useApiServer } from './api-server.fixture.ts';
import { Cluster } from './cluster.ts';
import { pathOf, podPath } from './resources.ts';

const home = useHome();
const api = useApiServer();
let pod: ScriptedPod;
usePod((started) => (pod = started));

const team = { namespace: 'team' };
const usual = podPath({ namespace: 'holdfast-system' });
const running = (ready: boolean) => ({ containerStatuses: [{ ready, state: { running: {} } }] });
const relayPod = (namespace: string, name: string, { watches = '', ready = true, metadata = {} } = {}) => ({
  metadata: { namespace, name, ...metadata },
  spec: { containers: [{ name: 'relay', args: ['relay', `--watch-namespaces=${watches}`] }] },
  status: running(ready),
});
const holder = (publicKey: string, status: object) => ({
  metadata: { name: 'alice' },
  spec: { harness: 'main', publicKey },
  status,
});

let namesAsked: string[];
const relay = createServer(async (caller) => {
  const hello = await readHello(caller.on('error', () => undefined));
  namesAsked.push(hello!.serverName);
  const callee = connect(Number(pod.address.split(':')[1]), '127.0.0.1').on('error', () => undefined);
  callee.write(hello!.bytes);
  caller.on('close', () => callee.destroy());
  caller.pipe(callee).pipe(caller);
});
beforeEach(async () => {
  namesAsked = [];
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  api.list(usual, relayPod('holdfast-system', 'relay'));
  api.forwards['holdfast-system/relay'] = api.forwards['ops/relay'] = (relay.address() as any).port;
});
afterEach(() => void relay.close());

async function consent() {
  const { publicKey } = await holdfastJson('wallet', 'init');
  api.list(pathOf(team, 'holders'), holder(publicKey, { pod: 'main-0' }));
  return { publicKey, ...(await holdfast('consent', '--allow-simulated', '--yes', '--wait=0')) };
}

test('a holder with a kubeconfig reaches their pod through the relay, with no cluster-wide right', async () => {
  api.refuse(podPath(team), 403, 'Forbidden');
  api.refuse('/api/v1/pods', 403, 'Forbidden');
  const { publicKey, code } = await consent();
  expect([code, pod.phase]).toEqual([0, 'Consented']);
  expect(await holdfastJson('asks')).toEqual([]);
  expect(new Set(namesAsked)).toEqual(new Set([relayName(publicKey, 'main', 'team')]));
});

test('only a ready relay that watches the namespace is chosen', async () => {
  api.list(usual, relayPod('holdfast-system', 'others', { watches: 'red,blue' }));
  api.list(
    '/api/v1/pods',
    relayPod('ops', 'starting', { ready: false }),
    relayPod('ops', 'leaving', { metadata: { deletionTimestamp: '2027-01-01T00:00:00Z' } }),
    relayPod('ops', 'relay', { watches: 'red,team' }),
  );
  expect(await consent()).toMatchObject({ code: 0 });
});

test.each<[string, () => unknown]>([
  ['relay.enabled=true', () => api.list(usual)],
  ['the right to list pods', () => api.refuse(usual, 403, 'Forbidden')],
  ['relay in namespace ops is ready', () => api.list(usual, relayPod('ops', 'relay', { ready: false }))],
  ['pods/portforward in namespace holdfast-system', () => (api.forwards['holdfast-system/relay'] = 'forbidden')],
])('with no way through, the holder reads "%s"', async (words, arrange) => {
  arrange();
  expect(await consent()).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
});

test('a holder signs in before the handshake starts, and a failure costs one connection', async () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const exec = { apiVersion, command: 'sh', args: ['-c', `cat ${home('answer')} 2>/dev/null`] };
  const route = { kind: 'cluster', context: 'test', kubeconfig: api.kubeconfig(home('config'), { user: { exec } }) };
  const { open }: any = await transportTo({ ...team, harness: 'main', route } as any, someKey);
  writeFileSync(home('answer'), JSON.stringify({ apiVersion, status: { token: 'one' } }));
  await expect(open()).rejects.toThrow('exit code 1');
  await expect(open()).rejects.toThrow('has no Holder');
});

async function diagnose(...pods: [name: string, ready: boolean][]) {
  api.list(podPath(team), ...pods.map(([name, ready]) => ({ metadata: { name }, status: running(ready) })));
  const seed = Buffer.alloc(32, 1).toString('base64');
  api.answers['/api/v1/namespaces/holdfast-system/secrets/holdfast-operator-key'] = [200, { data: { seed } }];
  return holdfast('diagnose', '--operator-namespace', 'holdfast-system');
}

test("diagnose reaches a pod under the name of a holder who is staying, and an empty pod's silence is no failure", async () => {
  const counts = { runs: {}, skippedSlots: {}, verdicts: {}, workerStarts: {}, tokens: 0 };
  const state = {
    ...{ boot: 'b', identity: pod.identity, draining: false, workers: 3, running: 0, queued: 0, copies: 0, peers: [] },
    disk: { usedBytes: 0, totalBytes: 0 },
    counters: { ...counts, queueWait: { count: 0, sumSeconds: 0 } },
  };
  pod.http.removeAllListeners('request');
  pod.http.on('request', (_request, response) => response.end(JSON.stringify({ pod: state, events: [] })));
  api.list(
    pathOf(team, 'holders'),
    holder('leaving', { pod: 'main-0', move: { from: 'main-0', to: 'main-2' } }),
    holder(someKey, { pod: 'main-0' }),
  );
  expect(await diagnose(['main-0', true], ['main-1', true])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/main-0.*3 workers.*main-1\nState +Ready\nNo events .*have a holder/s),
  });
  expect(namesAsked).toEqual([relayName(someKey, 'main', 'team')]);
});

const readyz = (name: string) => `${podPath(team, name)}:8080/proxy/readyz`;

test.each([
  [503, { reason: 'GuestNotAllowed' }, /State +GuestNotAllowed/],
  [503, { kind: 'Status', reason: 'ServiceUnavailable', message: 'no route' }, /no route.*apiServerFrom/],
  [403, { kind: 'Status', reason: 'Forbidden', message: 'no' }, /get on pods\/proxy in namespace team/],
  [502, 'Bad gateway', /status 502/],
  [200, { reason: 'x'.repeat(70_000) }, /more than 64 KiB/],
])("diagnose tells an unready pod's answer from the API server's own (%i, case %#)", async (status, body, words) => {
  api.answers[readyz('main-0')] = [status, body];
  expect(await diagnose(['main-0', false])).toMatchObject({ code: 1, stdout: expect.stringMatching(words) });
});

test('a probe reads the guest from a pod that is not ready, and does not wait for a right that it lacks', async () => {
  api.answers[podPath(team)] = [201, { metadata: { name: 'probe' } }];
  api.answers[podPath(team, 'probe')] = [200, { status: running(false) }];
  const answer = { reason: 'GuestNotAllowed', guest: { snp: { measurement: 'ab'.repeat(48) } } };
  api.answers[readyz('probe')] = [503, answer];
  const cluster = await Cluster.connect({});
  const settings: any = { platform: 'snp', image: `registry.example/r@sha256:${'a'.repeat(64)}`, waitSeconds: 5 };
  expect(await probe(cluster, settings)).toEqual(answer);

  api.refuse(readyz('probe'), 403, 'Forbidden');
  await expect(probe(cluster, settings)).rejects.toThrow('pods/proxy');
  expect(api.requests.filter(({ path }) => path === readyz('probe'))).toHaveLength(2);
});

test.each([
  ['a default Harness', undefined, '8704Mi'],
  ['the pod that it is told of', '160Gi', '160Gi'],
])('a probe has the memory of %s, which a TDX guest measures', async (_, memory, expected) => {
  const send = jest.fn<any>().mockRejectedValue(new Error('Seen.'));
  const settings: any = { platform: 'tdx', image: `registry.example/r@sha256:${'a'.repeat(64)}`, memory };
  await expect(probe({ ...team, send } as any, settings)).rejects.toThrow('Seen.');
  expect((send.mock.calls[0][2] as any).spec.containers[0].resources.limits).toEqual({ memory: expected });
});
