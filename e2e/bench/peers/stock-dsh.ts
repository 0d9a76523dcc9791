import { existsSync } from 'node:fs';
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { digestOf } from '../../../crds/digest.ts';
import type { Served } from '../../../operator/kit/resource.ts';
import { resources } from '../../../operator/resources.ts';
import { runtimeClassName } from '../../cluster/cluster.ts';
import { cacheDir } from '../../cluster/paths.ts';
import { step } from '../../cluster/progress.ts';
import { burstHolders } from '../holdfast/bursts.ts';
import { awakeAtOnce, starts } from '../holdfast/starts.ts';
import { jobs } from '../rig/api.ts';
import { runsAtOnce, type Fleet } from '../rig/fleet.ts';
import { memoryOf, processesOf } from '../rig/processes.ts';
import { median, millisecondsOf, sample, sum } from '../statistics.ts';
import lock from '../stock-dsh/package-lock.json' with { type: 'json' };
import type { Trial } from '../trial.ts';
import { Workload } from '../workload.ts';

const entry = '/dsh/node_modules/@deepseek-ai/dsh/lib/bin.js';
/** For `sh -c`, with the task as its first argument. Each run has a workspace of its own. */
const headless = `cd "$(mktemp -d -p /work)" && date +%s%3N && exec node ${entry} --profile headless "$1"`;

async function installed(): Promise<string> {
  const directory = join(cacheDir, `stock-dsh-${digestOf(lock).slice(0, 12)}`);
  const complete = join(directory, '.complete');
  if (existsSync(complete)) return directory;
  await step(`Installing stock dsh into ${directory}`, async () => {
    await cp(join(import.meta.dirname, '../stock-dsh'), directory, { recursive: true });
    await execa({ cwd: directory })`npm ci --no-audit --no-fund`;
    await writeFile(complete, '');
  });
  return directory;
}

/** The same Node as ours, the same model, and no proxy. The packages are mounted, so there is no image to pull. */
async function podSpec(fleet: Fleet, command: string[]): Promise<V1PodSpec> {
  const env = { HOME: '/home/dsh', DEEPSEEK_BASE_URL: fleet.modelUrl, DEEPSEEK_API_KEY: 'unused' };
  return {
    runtimeClassName,
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 0,
    containers: [
      {
        name: 'dsh',
        image: fleet.site.images['holdfast-demo'],
        imagePullPolicy: 'Never',
        command,
        env: Object.entries(env).map(([name, value]) => ({ name, value })),
        volumeMounts: [
          { name: 'packages', mountPath: '/dsh', readOnly: true },
          { name: 'work', mountPath: '/work' },
        ],
      },
    ],
    volumes: [
      { name: 'packages', hostPath: { path: await installed() } },
      { name: 'work', emptyDir: {} },
    ],
  };
}

/** A pod that is up already, where dsh has run once and so has made its profile. */
async function standingPod(fleet: Fleet, name: string) {
  const { kubectl, namespace } = fleet.site;
  const spec = await podSpec(fleet, ['sleep', 'infinity']);
  await using cleanUp = new AsyncDisposableStack();
  const pod = await fleet.api.create<V1Pod>(resources.pods, namespace, { metadata: { name }, spec });
  cleanUp.defer(async () => void (await kubectl.run('delete', 'pod', name)));
  await kubectl.run('wait', `pod/${name}`, '--for=condition=Ready', '--timeout=120s');
  /** Resolves, once dsh has ended, with the time at which it was spawned. */
  const run = async ({ prompt }: Workload) =>
    parseInt(await kubectl.run('exec', name, '--', 'sh', '-c', headless, 'sh', prompt));
  await run(new Workload(fleet.model));
  return Object.assign(cleanUp.move(), { pod, run });
}

export const stockStart: Trial<'ms'> = {
  title: 'Stock dsh: starts',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    await using dsh = await standingPod(fleet, 'stock-start');
    const samples = await sample(starts, async () => {
      const workload = new Workload(fleet.model);
      const spawnedAt = await dsh.run(workload);
      await workload.untilWritten(1, 0);
      return workload.firstRequestAt() - spawnedAt;
    });
    return { ms: median(samples) };
  },
};

export const stockMemory: Trial<'mb'> = {
  title: 'Stock dsh: memory of eight',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    await using dsh = await standingPod(fleet, 'stock-memory');
    const workload = new Workload(fleet.model, 120_000);
    // In turn, since each rewrites the profile as it boots. They end with the pod.
    await sample(awakeAtOnce, (index) => Promise.race([dsh.run(workload), workload.untilWritten(index + 1)]));
    const running = processesOf(dsh.pod).filter(({ command }) => command.includes(entry));
    if (running.length !== awakeAtOnce) throw new Error(`Only ${running.length} of them are running.`);
    return { mb: sum(running.map((each) => memoryOf(each, 'Pss'))) / awakeAtOnce };
  },
};

export const stockDrain: Trial<'seconds'> = {
  title: 'Stock dsh: a burst of Jobs',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const { api, site } = fleet;
    const workload = new Workload(fleet.model);
    const template = { spec: await podSpec(fleet, ['sh', '-c', headless, 'sh', workload.prompt]) };
    const names = Array.from({ length: rig.scaled(burstHolders) }, (_, index) => `stock-${index}`);

    // A pod's end is seen a second or so before its Job's.
    const endings = new Map(names.map((name) => [name, Promise.withResolvers<void>()]));
    using _watch = await api.watch<Served & Pick<V1Pod, 'status'>>(resources.pods, ({ metadata, status }) => {
      const ending = endings.get(metadata.labels?.['job-name'] ?? '');
      if (status?.phase === 'Succeeded') ending?.resolve();
      if (status?.phase === 'Failed') ending?.reject(new Error(`The pod ${metadata.name} failed.`));
    });
    const inTurn = pLimit(runsAtOnce);
    try {
      const ms = await millisecondsOf(() =>
        inTurn.map(names, async (name) => {
          const spec = { template, backoffLimit: 0, activeDeadlineSeconds: 300 };
          await Promise.all([
            api.create(jobs, site.namespace, { metadata: { name }, spec }),
            endings.get(name)?.promise,
          ]);
        }),
      );
      await workload.untilWritten(names.length, 0);
      return { seconds: ms / 1000 };
    } finally {
      inTurn.clearQueue();
      const collection = `/apis/batch/v1/namespaces/${site.namespace}/jobs?propagationPolicy=Background`;
      await api.request(collection, { method: 'DELETE' });
      await site.kubectl.run('wait', 'pods', '--selector=job-name', '--for=delete', '--timeout=120s');
    }
  },
};
