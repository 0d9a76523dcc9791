import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { startControlPlane, type ControlPlane } from '../../e2e/cluster/control-plane.ts';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { kitFor } from '../testing/kit.fixture.ts';
import { Informer } from './informer.ts';
import { holdLease } from './lease.ts';
import { cachedOf } from './resource.ts';

const configMaps = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
let plane: ControlPlane;
let admin: ReturnType<typeof kitFor>;
const cleanups: (() => unknown)[] = [];
const until = (what: string, probe: () => unknown) => waitFor(what, probe, { timeoutMs: 50_000, intervalMs: 50 });

beforeAll(async () => {
  plane = await startControlPlane();
  admin = kitFor(plane.kubeconfig);
}, 180_000);
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));
afterAll(() => {
  admin.stop();
  return plane.stop();
});

/** A kit whose connections to the API server can be cut, or made silent. */
async function kitBehindWire() {
  const pairs: any[][] = [];
  const wire = { up: true, connections: () => pairs.length };
  const server = createServer((client) => {
    if (!wire.up) return void client.destroy();
    const upstream = connect(Number(new URL(plane.server).port), '127.0.0.1');
    pairs.push([client, upstream].map((socket) => socket.on('error', () => undefined)));
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const kit = kitFor(plane.kubeconfig, `https://127.0.0.1:${(server.address() as any).port}`);
  const cut = () => ((wire.up = false), pairs.flat().forEach((socket) => socket.destroy()));
  cleanups.push(kit.stop, cut, () => server.close());
  return {
    kit,
    wire: Object.assign(wire, { cut, silence: () => pairs.flat().forEach((socket) => socket.unpipe().resume()) }),
  };
}

async function watching(namespace: string, names: string[], options: object = {}) {
  await plane.kubectl.run('create', 'namespace', namespace);
  const add = (name: string) => admin.api.create<any>(configMaps, namespace, { metadata: { name } });
  await Promise.all(names.map(add));
  const { kit, wire } = await kitBehindWire();
  const strip = (raw: any) =>
    raw.metadata.name === 'poison' ? JSON.parse('') : { ...cachedOf(raw.metadata), data: raw.data };
  const informer = new Informer<any, any>(kit, { resource: configMaps, namespaces: [namespace], strip, ...options });
  await informer.synced;
  return { kit, wire, informer, add, has: (name: string) => until(name, () => informer.get(`${namespace}/${name}`)) };
}

test('a list of several pages and the watch after it share one connection, and skip an unreadable object', async () => {
  const names = Array.from({ length: 260 }, (_, index) => `map-${index}`);
  const { informer, wire, add, has } = await watching('paged', ['poison', ...names]);
  expect([...informer.all()]).toHaveLength(260);
  await add('late');
  await has('late');
  expect(wire.connections()).toBe(1);
});

test('an older form of an object does not replace a newer one, nor revive a deleted one', async () => {
  const { informer, add, has } = await watching('versions', []);
  const first = await add('a');
  const second = await admin.api.merge<any>(configMaps, first.metadata, { data: { n: '2' } });
  await until('the change', () => informer.get('versions/a')?.data);
  informer.remember(first);
  expect(informer.get('versions/a').data).toEqual({ n: '2' });
  await admin.api.delete(configMaps, first.metadata);
  await add('b').then(() => has('b'));
  informer.remember(second);
  expect(informer.get('versions/a')).toBeUndefined();
});

test('a quiet watch is opened again at its deadline', async () => {
  const { kit, add, has } = await watching('quiet', [], { silenceMs: 200 });
  await until('three watches', async () => (await kit.metrics.requests.get()).values[0]!.value >= 4);
  await add('a');
  await has('a');
  expect(await kit.registry.metrics()).toMatch(/holdfast_watch_age_seconds\{resource="configmaps"\} \d/);
});

test('a watch from a version that the API server has yet to reach, as after a restore, ends in a new list', async () => {
  const { kit, add } = await watching('restored', []);
  const request = kit.api.request.bind(kit.api);
  jest.spyOn(kit.api, 'request').mockImplementationOnce(async (path) => {
    const page = await request<any>(path);
    page.metadata.resourceVersion += '000';
    return page;
  });
  const strip = (raw: any) => cachedOf(raw.metadata);
  const informer = new Informer(kit, { resource: configMaps, namespaces: ['restored'], strip, silenceMs: 500 });
  await informer.synced;
  await add('a');
  expect(await until('the change', () => informer.get('restored/a'))).toMatchObject({ name: 'a' });
});

test('a connection that goes silent without closing is replaced, and nothing is missed', async () => {
  const { wire, add, has } = await watching('silent', []);
  wire.silence();
  await add('a');
  await has('a');
  expect(wire.connections()).toBe(2);
});

test('after a restart of the API server it lists again, and reports what was deleted meanwhile', async () => {
  const { informer, wire, add, has, kit } = await watching('restart', ['gone', 'kept']);
  const changes: string[] = [];
  informer.listen(({ name }, { after }) => changes.push(`${after ? '+' : '-'}${name}`), kit.signal);
  changes.length = 0;
  wire.cut();
  await plane.kubectl.run('delete', 'configmap', 'gone', '-n', 'restart');
  await add('new');
  await plane.restartApiServer();
  wire.up = true;
  await has('new');
  await until('the deletion', () => changes.length >= 2);
  expect(changes.sort()).toEqual(['+new', '-gone']);
});

async function candidates(name: string, count: number) {
  const log = { leaders: new Set<number>(), most: 0, terms: 0 };
  const members = [];
  for (let index = 0; index < count; index++) {
    const { kit, wire } = await kitBehindWire();
    const lead = (term: AbortSignal) => {
      log.terms++;
      log.most = Math.max(log.most, log.leaders.add(index).size);
      term.addEventListener('abort', () => log.leaders.delete(index));
    };
    members.push({
      kit,
      wire,
      done: holdLease(kit, { namespace: 'default', name, identity: `member-${index}`, durationSeconds: 3, lead }),
    });
  }
  await until('a leader', () => log.leaders.size);
  return { log, members, leader: [...log.leaders][0]! };
}

test('a leader that is cut off stops before another starts', async () => {
  const { log, members, leader } = await candidates('cut', 2);
  members[leader]!.wire.cut();
  await until('a successor', () => log.leaders.has(1 - leader));
  expect(log.most).toBe(1);
});

test('deleting the Lease under three replicas never gives two leaders', async () => {
  const { log } = await candidates('deleted', 3);
  await sleep(1000);
  await plane.kubectl.run('delete', 'lease', 'deleted');
  await sleep(3500);
  await until('a leader', () => log.leaders.size);
  expect(log.most).toBe(1);
  expect((await plane.kubectl.get<any>('lease/deleted')).spec.renewTime).toMatch(/\.\d{6}Z$/);
});

test('a leader that shuts down hands the lease back', async () => {
  const { members } = await candidates('handed', 1);
  members[0]!.kit.abort();
  await members[0]!.done;
  expect((await plane.kubectl.get<any>('lease/handed')).spec.holderIdentity).toBe('');
});
