import { once } from 'node:events';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { sandboxPaths } from '../../../gateway/api/folder-layout.ts';
import { installDebianPackages } from '../../cluster/debian.ts';
import type { Fleet } from '../rig/fleet.ts';
import { spawnOnNode } from '../rig/node-network.ts';
import { processOf } from '../rig/processes.ts';
import { median, medians, sample } from '../statistics.ts';
import type { Trial } from '../trial.ts';
import { heldPrompt, modelCall, type CannedModel } from './model-call.ts';
import { startProxy } from './other-proxies.ts';

const ROUNDS = 3;
const SECONDS = { latency: 1, throughput: 2 };
const CONNECTIONS = 32;

const contenders = ['ours', 'caddy', 'nginx'] as const;
type Contender = (typeof contenders)[number];
type Figure = 'directMs' | `${Contender}${'AddedMs' | 'PerSecond'}`;

/** A real pod whose model is the canned one, with a run under way. Calls on its worker's socket are that run's. */
async function runningWorker(fleet: Fleet, model: CannedModel, held: Promise<unknown>) {
  const { site } = fleet;
  await using cleanUp = new AsyncDisposableStack();
  await site.applyHarness({
    'metadata.name': 'proxy',
    'spec.replicas': 1,
    'spec.runtime.model': {
      url: `https://${model.attested}/v1`,
      name: 'canned',
      peer: { identities: [model.identity] },
    },
    'spec.runtime.tools': [],
  });
  cleanUp.defer(
    async () => void (await site.kubectl.run('delete', '--ignore-not-found', 'holder/caller', 'harness/proxy')),
  );
  const fields = { instructions: 'You wait.', prompt: heldPrompt, trigger: { every: '1d' } };
  cleanUp.use(await fleet.addAgents('proxy', await fleet.enrol(['caller'], 'proxy'), fields));
  await held;
  const [pod = {}] = await fleet.harnessPods('proxy');
  return Object.assign(cleanUp.move(), {
    socket: `/proc/${processOf(pod, /^\S+node .*--snapshot-blob/).pid}/root${sandboxPaths.gatewaySocket}`,
    inNetwork: ['nsenter', `--target=${processOf(pod, /^tini /).pid}`, '--net'],
  });
}

/** The milliseconds that each call took. */
async function load(command: string[], directory: string, connections: number, seconds: number): Promise<number[]> {
  const log = join(directory, 'calls.tsv');
  await rm(log, { force: true });
  await execa`${command} --h1 --clients=${connections} --duration=${seconds}
    --data=${join(directory, 'call.json')} --header=${'content-type: application/json'} --log-file=${log}`;
  const calls = (await readFile(log, 'utf8')).trim().split('\n');
  return calls.map((call) => {
    const [, status, microseconds] = call.split('\t');
    if (status !== '200') throw new Error(`A call ended with status ${status}: ${command.join(' ')}`);
    return Number(microseconds) / 1000;
  });
}

export const proxies: Trial<Figure> = {
  title: 'Model calls through the gateway, Caddy and nginx',
  async run(rig) {
    await installDebianPackages(['caddy', 'nginx-light', 'nghttp2-client']);
    const fleet = await rig.fleet('busy');
    await using scratch = await rig.scratchDirectory();
    await writeFile(join(scratch.path, 'call.json'), modelCall);
    using upstream = await spawnOnNode(join(import.meta.dirname, 'canned-model.ts'), fleet.site.images.holdfast);
    const model = upstream.greeting as CannedModel;
    const held = once(upstream.child, 'message', { signal: AbortSignal.timeout(180_000) });
    held.catch(() => undefined);
    await using ours = await runningWorker(fleet, model, held);
    await using caddy = await startProxy('caddy', model.plain, scratch.path, ours.inNetwork);
    await using nginx = await startProxy('nginx', model.plain, scratch.path, ours.inNetwork);

    const path = '/v1/chat/completions';
    const call = (target: string[], connections: number, seconds: number) =>
      load([...ours.inNetwork, 'h2load', ...target], scratch.path, connections, seconds);
    const through = (name: Contender) => [
      `--base-uri=unix:${{ ours, caddy, nginx }[name].socket}`,
      `http://proxy${path}`,
    ];

    // Opens the connections, and lets the compilers see the path.
    for (const name of contenders) await call(through(name), CONNECTIONS, SECONDS.throughput);
    const rounds = await sample(ROUNDS, async () => {
      const directMs = median(await call([`https://${model.plain}${path}`], 1, SECONDS.latency));
      const figures = { directMs } as Record<Figure, number>;
      for (const name of contenders) {
        figures[`${name}AddedMs`] = median(await call(through(name), 1, SECONDS.latency)) - directMs;
        const calls = await call(through(name), CONNECTIONS, SECONDS.throughput);
        figures[`${name}PerSecond`] = calls.length / SECONDS.throughput;
      }
      return figures;
    });
    return medians(rounds);
  },
};
