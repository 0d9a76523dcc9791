import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { V1Lease, V1LeaseSpec, V1Pod } from '@kubernetes/client-node';
import type { FrontManifest } from '../../cli/front/manifest.ts';
import { Cluster as ApiServer } from '../../cli/kube/cluster.ts';
import type { AgentStatus, HarnessStatus, HolderStatus, RunStatus } from '../../crds/status.ts';
import { clusterUp, type Cluster } from '../cluster/cluster.ts';
import { Daemon } from '../cluster/daemon.ts';
import { Kubectl } from '../cluster/kubectl.ts';
import { freePort } from '../cluster/loopback.ts';
import { clusterDir, kubeconfigFile } from '../cluster/paths.ts';
import { toolPath } from '../cluster/tools.ts';
import { waitFor } from '../cluster/wait.ts';
import { currentImages, type Images } from '../images/images.ts';
import { ServiceControl } from '../services/control-client.ts';
import { installChart } from './chart.ts';
import { example, type Changes } from './examples.ts';
import { Person, type Installation } from './person.ts';

interface Statuses {
  harness: HarnessStatus;
  holder: HolderStatus;
  agent: AgentStatus;
}

const plurals = { harness: 'harnesses', holder: 'holders', agent: 'agents' };
const crashLimit = 3;
/** On a busy node, a container that requests no CPU gets next to none. */
const fairShares = {
  apiVersion: 'v1',
  kind: 'LimitRange',
  metadata: { name: 'fair-shares' },
  spec: { limits: [{ type: 'Container', defaultRequest: { cpu: '25m' } }] },
};
const dirOf = (namespace: string) => join(clusterDir, 'sites', namespace);

/** One installation of Holdfast, in a namespace of its own. Everything in it starts from a file of examples/. */
export class Site {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly images: Images;
  /** Signs the Harness and the fronts. */
  readonly publisher: Person;
  readonly kubectl: Kubectl;
  readonly dir: string;
  /** Those applied so far, by name. */
  readonly fronts = new Map<string, FrontManifest>();
  readonly #installation: Installation;
  readonly #forwards: Daemon[] = [];
  /** For polling: a kubectl process for each look would take the CPU from what is being waited for. */
  readonly #api = ApiServer.connect({ kubeconfig: kubeconfigFile });

  private constructor(
    cluster: Cluster,
    namespace: string,
    images: Images,
    publisher: Person,
    installation: Installation,
  ) {
    this.#installation = installation;
    this.cluster = cluster;
    this.namespace = namespace;
    this.images = images;
    this.publisher = publisher;
    this.kubectl = new Kubectl(kubeconfigFile, namespace);
    this.dir = dirOf(namespace);
  }

  /** Brings the cluster and its images up to date, and makes the namespace, empty. */
  static async create(namespace: string, installation: Installation = {}): Promise<Site> {
    const cluster = await clusterUp();
    const images = await currentImages(cluster);
    await Site.remove(cluster, namespace);
    await mkdir(dirOf(namespace), { recursive: true });
    await cluster.kubectl.run('create', 'namespace', namespace);
    const publisher = await Person.create('publisher', dirOf(namespace), installation);
    const site = new Site(cluster, namespace, images, publisher, installation);
    await site.kubectl.apply([fairShares]);
    await site.kubectl.waitForDefaultAccount();
    return site;
  }

  /** Removes a site, with its volumes and wallets, if there is one. */
  static async remove(cluster: Cluster, namespace: string): Promise<void> {
    await rm(dirOf(namespace), { recursive: true, force: true });
    await cluster.deleteNamespace(namespace);
  }

  async close({ keep = false } = {}): Promise<void> {
    await Promise.all(this.#forwards.map((forward) => forward.stop()));
    if (!keep) await Site.remove(this.cluster, this.namespace);
  }

  installChart(values?: object): Promise<void> {
    const { packageRoot } = this.#installation;
    return installChart(this.kubectl, { namespace: this.namespace, image: this.images.holdfast, values, packageRoot });
  }

  /** Applies examples/fronts/<kind>.yaml, signed by the publisher. Change its `name` to have a second. */
  async applyFront(kind: 'model' | 'mail', changes: Changes = {}): Promise<FrontManifest> {
    const text = await this.#example(`fronts/${kind}.yaml`, this.publisher, changes);
    const name = typeof changes.name === 'string' ? changes.name : kind;
    const file = await this.publisher.write(`${name}.yaml`, text);
    const manifest = await this.publisher.json<FrontManifest>(
      'front',
      'manifest',
      file,
      '--sign',
      '-n',
      this.namespace,
    );
    await this.kubectl.apply(manifest.objects);
    this.fronts.set(name, manifest);
    return manifest;
  }

  /** Applies examples/harness.yaml, signed by the publisher. */
  async applyHarness(changes?: Changes, ...signFlags: string[]): Promise<void> {
    const text = await this.#example('harness.yaml', this.publisher, changes);
    await this.kubectl.apply(await this.publisher.sign('harness.yaml', text, ...signFlags));
  }

  /** Makes a wallet and applies its Holder. It has not consented yet. */
  async addHolder(name: string, changes?: Changes): Promise<Person> {
    const holder = await Person.create(name, this.dir, this.#installation);
    await this.kubectl.apply(await this.#example('holder.yaml', holder, { 'metadata.name': name, ...changes }));
    return holder;
  }

  /** Consents to the simulated Harness, and returns what the wallet showed. */
  async consent(holder: Person, ...flags: string[]): Promise<string> {
    const shown = await holder.run(
      'consent',
      '-n',
      this.namespace,
      '--allow-simulated',
      '--yes',
      '--wait=120',
      ...flags,
    );
    await this.waitForCondition('holder', holder.name, 'Consented');
    return shown;
  }

  /** examples/agent.yaml as this holder's, unsigned. */
  agent(holder: Person, name: string, changes?: Changes): Promise<string> {
    return this.#example('agent.yaml', holder, { 'metadata.name': name, 'spec.holder': holder.name, ...changes });
  }

  /** Applies that Agent, signed by its holder. */
  async applyAgent(holder: Person, name: string, changes?: Changes): Promise<void> {
    await this.kubectl.apply(await holder.sign(`${name}.yaml`, await this.agent(holder, name, changes)));
  }

  async status<Kind extends keyof Statuses>(kind: Kind, name: string): Promise<Statuses[Kind]> {
    return (await (await this.#api).get<{ status: Statuses[Kind] }>(`${this.#pathOf(kind)}/${name}`)).status;
  }

  /** By name. An object that has no status yet gives an empty one. */
  async statuses<Kind extends keyof Statuses>(kind: Kind, selector?: string): Promise<Record<string, Statuses[Kind]>> {
    type Item = { metadata: { name: string }; status?: Statuses[Kind] };
    const items = await (await this.#api).list<Item>(this.#pathOf(kind), selector);
    return Object.fromEntries(items.map(({ metadata, status }) => [metadata.name, status ?? ({} as Statuses[Kind])]));
  }

  async pods(): Promise<V1Pod[]> {
    return (await this.#api).list(`/api/v1/namespaces/${this.namespace}/pods`);
  }

  async lease(name = 'holdfast-operator'): Promise<V1LeaseSpec> {
    const path = `/apis/coordination.k8s.io/v1/namespaces/${this.namespace}/leases/${name}`;
    return (await (await this.#api).get<V1Lease>(path)).spec ?? {};
  }

  /** Resolves when they are gone. kubectl's own wait can take a successor of the same name for one, and never end. */
  async deletePods(names: string[], ...flags: string[]): Promise<void> {
    const uids = async () =>
      (await this.pods()).flatMap(({ metadata }) => (names.includes(String(metadata?.name)) ? [metadata?.uid] : []));
    const doomed = await uids();
    await this.kubectl.run('delete', 'pod', ...names, '--wait=false', ...flags);
    await waitFor(`${names.join(' and ')} to go`, async () => !(await uids()).some((uid) => doomed.includes(uid)));
  }

  /** Resolves with the first status that passes. If none does, the error shows the last one. */
  waitForStatus<Kind extends keyof Statuses>(
    kind: Kind,
    name: string,
    passes: (status: Statuses[Kind]) => unknown,
    timeoutMs?: number,
  ): Promise<Statuses[Kind]> {
    return waitFor(
      `${kind}/${name} to pass ${passes.toString()}`,
      async () => {
        const status = await this.status(kind, name);
        if (!passes(status)) throw new Error(`Its status is ${JSON.stringify(status)}`);
        return status;
      },
      { timeoutMs },
    );
  }

  async waitForCondition(kind: keyof Statuses, name: string, condition: string): Promise<void> {
    await this.kubectl.run('wait', `${kind}/${name}`, `--for=condition=${condition}`, '--timeout=120s');
  }

  /** The agent's newest finished run, once it has `count` of them (ten at most). */
  async waitForRun(agent: string, count = 1, timeoutMs?: number): Promise<RunStatus> {
    const { lastRuns } = await this.waitForStatus(
      'agent',
      agent,
      ({ lastRuns = [] }) => lastRuns.length >= count,
      timeoutMs,
    );
    return lastRuns?.[0] as RunStatus;
  }

  /** Waits until every Deployment has rolled out and every Harness is ready. A pod that keeps crashing ends the wait. */
  async waitUntilReady(): Promise<void> {
    const { crashing } = await waitFor('every pod to be ready', async () => {
      const items = await this.pods();
      const crashing = items.find(({ status }) =>
        status?.containerStatuses?.some(({ ready, restartCount }) => !ready && restartCount >= crashLimit),
      );
      const ready = items.every(({ status }) => status?.containerStatuses?.every(({ ready }) => ready));
      return (crashing ?? ready) && { crashing };
    });
    if (crashing) throw new Error(`The pod ${crashing.metadata?.name} keeps crashing.`);
    await this.kubectl.run('rollout', 'status', 'deployment', '--timeout=120s');
    await this.kubectl.run('wait', 'harness', '--all', '--for=condition=Ready', '--timeout=120s');
  }

  /** A loopback port for `pod/x`, `deployment/x` or `service/x`. It comes back by itself after a restart. */
  async forward(target: string, remotePort: number): Promise<number> {
    const port = await freePort();
    const command = [toolPath('kubectl'), ...this.kubectl.flags, `--cache-dir=${kubeconfigFile}.cache`];
    command.push('port-forward', '--address=127.0.0.1', target, `${port}:${remotePort}`);
    this.#forwards.push(new Daemon({ name: `forward-${port}`, command }, this.dir));
    await waitFor(`a port to ${target}`, async () =>
      (await readFile(join(this.dir, `forward-${port}.log`), 'utf8')).includes('Forwarding from'),
    );
    return port;
  }

  /** The request log, faults and mailbox of the demo service behind a front. */
  async control(front: string): Promise<ServiceControl> {
    const control = new ServiceControl(`http://127.0.0.1:${await this.forward(`deployment/${front}`, 9000)}`);
    await waitFor(`the control port of ${front}`, () => control.requests());
    return control;
  }

  /** Runs a shell command in a pod. Only the local alias for Kata allows this: a real guest refuses. */
  shell(pod: string, command: string): Promise<string> {
    return this.kubectl.run('exec', pod, '--', 'sh', '-c', command);
  }

  #pathOf(kind: keyof Statuses): string {
    return `/apis/holdfast.dev/v1alpha1/namespaces/${this.namespace}/${plurals[kind]}`;
  }

  #example(file: string, owner: Person, changes?: Changes): Promise<string> {
    return example(file, { images: this.images, key: owner.publicKey }, changes);
  }
}
