// A real control plane with the chart installed, the real operator under the chart's rights, and scripted pods.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { startControlPlane } from '../../e2e/cluster/control-plane.ts';
import { freePort } from '../../e2e/cluster/loopback.ts';
import { checkout, stateDir } from '../../e2e/cluster/paths.ts';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { runtimeConfiguration } from '../../egress/identity/configuration.fixture.ts';
import { decodeInitdata } from '../../egress/identity/initdata.ts';
import { INITDATA_ANNOTATION } from '../../egress/identity/measured-pod.ts';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { ignoring } from '../kit/api-client.ts';
import { Informer } from '../kit/informer.ts';
import { cachedOf, pathOf } from '../kit/resource.ts';
import { resources } from '../resources.ts';
import { kitFor } from './kit.fixture.ts';
import { Script, ScriptedPod } from './scripted-pod.fixture.ts';

export const chart = `${import.meta.dirname}/../../charts/holdfast`;
/** Each scripted pod listens on its own address in 127/8. */
export const canScriptPods = process.platform === 'linux';
export const until = <T>(what: string, probe: () => T) => waitFor(what, probe, { timeoutMs: 50_000, intervalMs: 100 });
export const conditionOf = (object: any, type: string) =>
  object.status.conditions?.find((each: any) => each.type === type);

type Kind = keyof typeof resources | 'events';
const resourceOf = (kind: Kind) =>
  kind === 'events' ? { apiVersion: 'v1', kind: 'Event', plural: kind } : resources[kind];

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type Space = Awaited<ReturnType<Rig['space']>>;
export type Running = Awaited<ReturnType<Rig['start']>>;

export async function startRig() {
  const plane = await startControlPlane({ controllerManager: ['--kube-api-qps=500', '--kube-api-burst=500'] });
  await plane.kubectl.helm(
    'install',
    'holdfast',
    chart,
    '-n',
    'system',
    '--create-namespace',
    '--set',
    'replicas=0,relay.replicas=0',
  );
  await plane.kubectl.apply([
    { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'kata' }, handler: 'kata' },
  ]);
  const kit = kitFor(plane.kubeconfig);
  const { api } = kit;
  const scripts = new Map<string, Script>();
  const processes = new Set<{ log: string; kill(): Promise<unknown> }>();

  // In place of a kubelet.
  const strip = (raw: any) => ({ ...cachedOf(raw.metadata), raw });
  const pods = new Informer(kit, {
    resource: resources.pods,
    namespaces: [],
    labelSelector: 'holdfast.dev/harness',
    strip,
  });
  pods.listen(async ({ namespace, name, raw }, { before, after }) => {
    const script = scripts.get(namespace);
    if (!script || (before && after)) return;
    script.pods.get(name)?.stop();
    script.pods.delete(name);
    if (!after) return;
    const pod = new ScriptedPod(name, script);
    script.pods.set(name, pod);
    const ip = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
    const key = raw.spec.containers[0].env.find(({ name }: any) => name === 'HOLDFAST_OPERATOR_KEY').value;
    await pod.start(ip, decodeInitdata(raw.metadata.annotations[INITDATA_ANNOTATION]), key);
    const status = {
      phase: 'Running',
      podIP: ip,
      podIPs: [{ ip }],
      conditions: [{ type: 'Ready', status: pod.failure ? 'False' : 'True' }],
    };
    await api.merge(resources.pods, { namespace, name: `${name}/status` }, { status }).catch(ignoring(404));
  }, kit.signal);

  async function start(component: 'operator' | 'relay', ...flags: string[]) {
    const port = await freePort();
    const kubeconfig = await plane.kubeconfigFor('system', `holdfast-${component}`);
    const main = `${checkout}/dist/cli/operator.js`;
    const entry = `(await import(process.argv[1])).${component === 'relay' ? 'runRelay' : 'runOperator'}(process.argv.slice(2))`;
    const own = component === 'operator' ? ['-n', 'system', '--allowed-runtime-classes=kata', '--lease-seconds=4'] : [];
    const child = spawn(
      process.execPath,
      [
        '--max-semi-space-size=8',
        '-e',
        entry,
        main,
        `--kubeconfig=${kubeconfig}`,
        `--health-port=${port}`,
        ...own,
        ...flags,
      ],
      { env: { ...process.env, NODE_COMPILE_CACHE: `${stateDir}/compiled` } },
    );
    const exited = once(child, 'exit');
    const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`).then((response) => response.text());
    const running = {
      pid: child.pid!,
      port,
      log: '',
      get,
      /** The sum of the series whose line matches. */
      async metric(pattern: RegExp) {
        const lines = (await get('/metrics')).split('\n').filter((line) => !line.startsWith('#') && pattern.test(line));
        return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
      },
      ready: () =>
        until(`the ${component}`, async () => (await get('/readyz')) === 'ok\n').catch((cause) =>
          Promise.reject(new Error(running.log, { cause })),
        ),
      kill: (signal: NodeJS.Signals = 'SIGKILL') => (child.kill(signal), exited),
    };
    child.stderr.on('data', (chunk) => (running.log += chunk));
    processes.add(running);
    return running;
  }

  async function space(namespace: string) {
    await plane.kubectl.run('create', 'namespace', namespace);
    const script = new Script();
    scripts.set(namespace, script);
    const get = (kind: Kind, name: string) => api.get<any>(resourceOf(kind), { namespace, name });
    const create = (kind: Kind, name: string, spec: object, metadata?: object) =>
      api.create<any>(resourceOf(kind), namespace, { metadata: { name, ...metadata }, spec });
    const patch = (kind: Kind, name: string, body: object) =>
      api.merge<any>(resourceOf(kind), { namespace, name }, body);
    /** Waits until the object's status is current, and has the given state or passes the given check. */
    async function reaches(kind: Kind, name: string, wanted: string | ((status: any, object: any) => unknown)) {
      let last: any;
      const passes = typeof wanted === 'string' ? (status: any) => status.state === wanted : wanted;
      return until(`${kind}/${name} to reach ${wanted}`, async () => {
        last = await get(kind, name);
        return last.status.observedGeneration === last.metadata.generation && passes(last.status, last) && last;
      }).catch((error) =>
        Promise.reject(
          new Error(
            `${error.message} Its status: ${JSON.stringify(last?.status)}\n${[...processes].at(-1)?.log.slice(-2000)}`,
          ),
        ),
      );
    }
    return {
      ...{ namespace, script, get, create, patch, reaches },
      list: async (kind: Kind) => (await api.request<any>(pathOf(resourceOf(kind), { namespace }))).items as any[],
      remove: (kind: Kind, name: string) =>
        api.request(pathOf(resourceOf(kind), { namespace, name }), { method: 'DELETE' }),
      annotate: (kind: Kind, name: string, key: string, value: string | null) =>
        patch(kind, name, { metadata: { annotations: { [`holdfast.dev/${key}`]: value } } }),
      harness: (spec: object = {}, name = 'main', metadata?: object) =>
        create('harnesses', name, { runtime: runtimeConfiguration().runtime, ...spec }, metadata),
      agent: (name: string, holder: string, spec: object = {}) =>
        create('agents', name, { holder, instructions: 'Work.', signature: 'good', ...spec }),
      /** Creates a Holder, consents as they would, and returns their key. */
      async holder(name: string) {
        const { publicKey } = generateSigningKey();
        await create('holders', name, { harness: 'main', publicKey });
        (await until(`a pod for ${name}`, () => script.homeOf(publicKey))).consent(publicKey);
        await reaches('holders', name, 'Consented');
        return publicKey;
      },
    };
  }

  return {
    ...{ plane, api, start, space },
    async operator(...flags: string[]) {
      const running = await start('operator', '--allow-simulated', ...flags);
      await running.ready();
      return running;
    },
    async stop() {
      kit.stop();
      await Promise.all([...processes].map((running) => running.kill()));
      for (const script of scripts.values()) script.pods.forEach((pod) => pod.stop());
      await plane.stop();
    },
  };
}
