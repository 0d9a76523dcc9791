import { join } from 'node:path';
import type { V1Lease, V1Pod, V1Service } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { labels } from '../../../crds/annotations.ts';
import type { AgentStatus } from '../../../crds/status.ts';
import { pathOf } from '../../../operator/kit/resource.ts';
import { resources } from '../../../operator/resources.ts';
import { kubeconfigFile } from '../../cluster/paths.ts';
import { waitFor } from '../../cluster/wait.ts';
import { scriptedModel } from '../../services/scripted-model.ts';
import type { Service } from '../../services/service.ts';
import { Site } from '../../support/site.ts';
import { Api } from './api.ts';
import { Member } from './member.ts';
import { Metrics } from './metrics.ts';
import { openDoors } from './node-network.ts';
import { processOf, type Process } from './processes.ts';

const harness = {
  'spec.replicas': 2,
  'spec.maxWorkers': 16,
  'spec.holdersPerPod': 600,
  'spec.storage.size': '16Gi',
  'spec.pod.resources.limits.memory': '4Gi',
  'spec.runtime.limits': { storage: '2Gi', runsPerDay: 1000 },
};
/** Each pod keeps two of its sixteen workers for chat. */
export const runsAtOnce = 2 * 14;

const patiently = { timeoutMs: 300_000, intervalMs: 500 };

type Doors = Awaited<ReturnType<typeof openDoors>>;

/** Agents that come and go together. */
export interface AgentSet extends AsyncDisposable {
  /** Resolves with their statuses once all of them pass. */
  until(passes: (status: AgentStatus) => unknown): Promise<AgentStatus[]>;
}

/** Holdfast as the chart installs it, with ledger shipping on. Its model runs in this process, and serves peers too. */
export class Fleet {
  readonly site: Site;
  readonly api: Api;
  readonly model: Service;
  readonly #doors: Doors;
  readonly #members: Member[] = [];
  readonly #cleanUp: AsyncDisposableStack;

  private constructor(site: Site, model: Service, doors: Doors, cleanUp: AsyncDisposableStack) {
    this.site = site;
    this.api = cleanUp.adopt(new Api(kubeconfigFile, site.namespace), (api) => api.close());
    this.model = model;
    this.#doors = doors;
    this.#cleanUp = cleanUp;
  }

  static async install(namespace: string): Promise<Fleet> {
    await using cleanUp = new AsyncDisposableStack();
    // What a failure leaves in the namespace goes with the cluster, or when the next run makes it again.
    const site = cleanUp.adopt(await Site.create(namespace), (made) => made.close({ keep: true }));
    const model = cleanUp.adopt(await scriptedModel({ nullNames: false }).listen(), (service) => service.close());
    await Promise.all([site.installChart({ replicas: 2, ledger: { stdout: true } }), site.applyFront('mail')]);
    const { spec } = await site.kubectl.get<V1Service>('service/holdfast-relay');
    const relay = { host: String(spec?.clusterIP), port: Number(spec?.ports?.[0]?.port) };
    const doors = cleanUp.use(await openDoors(relay, Number(new URL(model.origin).port)));
    await site.applyFront('model', { upstream: { url: `http://${doors.outward}/v1` } });
    await site.applyHarness(harness);
    await site.waitUntilReady();
    return new Fleet(site, model, doors, cleanUp.move());
  }

  /** With `keep`, what is in the cluster stays there. */
  async close({ keep }: { keep: boolean }): Promise<void> {
    await using _cleanUp = this.#cleanUp;
    if (keep) return;
    // Deleting the namespace would take minutes over ten thousand agents.
    await this.site.kubectl.run('delete', 'deployment/holdfast-operator', '--wait=false');
    for (const resource of [resources.agents, resources.holders]) await this.api.deleteAll(resource);
    await Site.remove(this.site.cluster, this.site.namespace);
  }

  /** As pods reach it. */
  get modelUrl(): string {
    return `http://${this.#doors.outward}/v1`;
  }

  get relay(): string {
    return this.#doors.inward;
  }

  /** The first `count` holders of the Harness `main`, enrolled if they are not yet. */
  async members(count: number): Promise<Member[]> {
    const names = Array.from({ length: count }, (_, index) => `h${index}`).slice(this.#members.length);
    this.#members.push(...(await this.enrol(names, 'main')));
    return this.#members.slice(0, count);
  }

  async enrol(names: string[], harness: string): Promise<Member[]> {
    const destination = {
      namespace: this.site.namespace,
      harness,
      route: { kind: 'relay', address: this.relay } as const,
    };
    const wallets = join(this.site.dir, 'members');
    const members = await pLimit(8).map(names, (name) => Member.create(name, destination, wallets));
    await this.api.createAll(
      resources.holders,
      members.map(({ holder }) => holder),
    );
    await pLimit(12).map(members, (member) => member.consent());
    return members;
  }

  /** Gives each member `each` agents with these fields. */
  async addAgents(set: string, members: Member[], fields: object, each = 1): Promise<AgentSet> {
    const agents = members.flatMap((member) => Array.from({ length: each }, (_, n) => member.agent(set, fields, n)));
    await this.api.createAll(resources.agents, await Promise.all(agents));
    return this.agentSet(set, agents.length);
  }

  agentSet(set: string, size: number): AgentSet {
    const check = async (passes: (status: AgentStatus) => unknown) => {
      // Listing thousands of agents would slow down the very work that is waited for.
      if (size > 100 && (await this.metrics()).total('workqueue_depth') > 0) return undefined;
      const statuses = Object.values(await this.site.statuses('agent', `set=${set}`));
      const behind = statuses.find((status) => !passes(status));
      if (behind) throw new Error(`One of them has the status ${JSON.stringify(behind)}`);
      return statuses.length === size && statuses;
    };
    return {
      until: (passes) => waitFor(`the agents of ${set} to pass ${String(passes)}`, () => check(passes), patiently),
      [Symbol.asyncDispose]: () => this.api.deleteAll(resources.agents, `set=${set}`),
    };
  }

  async untilNoWorkerIsAwake(): Promise<void> {
    await waitFor(
      'every worker to stop',
      async () => (await this.metrics()).total('holdfast_workers') === 0,
      patiently,
    );
  }

  /** The lease holder's pod and process, as `<pod>_<uuid>`. */
  async leader(): Promise<{ identity: string; pod: string }> {
    const path = `/apis/coordination.k8s.io/v1/namespaces/${this.site.namespace}/leases/holdfast-operator`;
    const identity = (await this.api.request<V1Lease>(path)).spec?.holderIdentity;
    if (!identity) throw new Error('No operator leads.');
    return { identity, pod: identity.slice(0, identity.indexOf('_')) };
  }

  async metrics(): Promise<Metrics> {
    const name = `${(await this.leader()).pod}:8080`;
    return Metrics.scrape(
      this.api,
      `${pathOf(resources.pods, { namespace: this.site.namespace, name })}/proxy/metrics`,
    );
  }

  harnessPods(name = 'main'): Promise<V1Pod[]> {
    return this.#podsLabelled(labels.harness, name);
  }

  async gateways(): Promise<Process[]> {
    return (await this.harnessPods()).map((pod) => processOf(pod, /^node .*gateway\/main\.js/));
  }

  /** By the name of the pod. */
  async operators(): Promise<Map<string, Process>> {
    const pods = await this.#podsLabelled('app.kubernetes.io/name', 'holdfast-operator');
    return new Map(pods.map((pod) => [String(pod.metadata?.name), processOf(pod, /node .* operator /)]));
  }

  async #podsLabelled(label: string, value: string): Promise<V1Pod[]> {
    return (await this.site.pods()).filter(
      ({ metadata }) => metadata?.labels?.[label] === value && !metadata.deletionTimestamp,
    );
  }
}
