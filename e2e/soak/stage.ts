import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import pLimit from 'p-limit';
import { Receiver, receiverValues } from '../support/receiver.ts';
import type { ServiceControl } from '../services/control-client.ts';
import type { Site } from '../support/site.ts';
import { cappedAgents, feedAgent, timerAgent } from './agents.ts';
import { containerOf, kill, measure, type Container } from './containers.ts';
import type { Dice } from './dice.ts';
import type { Evidence } from './evidence.ts';
import { Holder } from './holder.ts';
import { insist, until } from './patience.ts';
import { PeerLogs } from './peer-logs.ts';
import type { Plan } from './plan.ts';

export const gateways = ['main-0', 'main-1'] as const;

type Parts = Pick<Stage, 'site' | 'plan' | 'model' | 'mail' | 'receiver' | 'holders' | 'log'>;

/** A site with holders in it, and the evidence that has been gathered there so far. */
export class Stage {
  readonly site: Site;
  readonly plan: Plan;
  readonly model: ServiceControl;
  readonly mail: ServiceControl;
  readonly receiver: Receiver;
  readonly holders: Holder[];
  readonly log: (line: string) => void;
  readonly peerLogs: PeerLogs;
  readonly evidence: Evidence;
  readonly #borrowed = new Set<Holder>();

  private constructor(parts: Parts, seed: number) {
    this.site = parts.site;
    this.plan = parts.plan;
    this.model = parts.model;
    this.mail = parts.mail;
    this.receiver = parts.receiver;
    this.holders = parts.holders;
    this.log = parts.log;
    const marker = randomBytes(12).toString('hex');
    this.peerLogs = new PeerLogs(parts, marker);
    this.evidence = {
      ...{ seed, marker, runTimeoutMs: parts.plan.runTimeoutSeconds * 1000, startedAt: 0, endedAt: 0 },
      ...{ modelRequests: this.peerLogs.model, toolCalls: this.peerLogs.mail },
      ...{ faults: [], incidents: [], mails: [], holders: [], shipped: [], samples: [] },
      ...{ statuses: {}, exposed: {}, volumes: {}, restarts: {}, idleMounts: {} },
    };
  }

  static async build(site: Site, plan: Plan, seed: number, log: Stage['log']): Promise<Stage> {
    const values = { replicas: 2, leaseSeconds: plan.leaseSeconds, monitoring: { objectMetrics: true } };
    const [receiver] = await Promise.all([
      Receiver.start(site),
      site.installChart({ ...receiverValues, ...values, relay: { resources: { requests: { cpu: '50m' } } } }),
      site.applyFront('model'),
      site.applyFront('mail'),
    ]);
    await site.applyHarness({
      'spec.replicas': gateways.length,
      'spec.maxWorkers': 6,
      'spec.storage.size': '512Mi',
      'spec.runtime.limits': { storage: '32Mi', runTimeout: `${plan.runTimeoutSeconds}s`, runsPerDay: 1000 },
    });
    await insist('the site', () => site.waitUntilReady());
    const [model, mail, port] = await Promise.all([
      site.control('model'),
      site.control('mail'),
      site.forward('service/holdfast-relay', 443),
    ]);
    const names = Array.from({ length: plan.holders }, (_, index) => `holder-${index}`);
    const holders = await pLimit(3).map(names, (name) => Holder.enrol(site, name, `127.0.0.1:${port}`));
    return new Stage({ site, plan, model, mail, receiver, holders, log }, seed);
  }

  /** Resolves once every feed is open, so that each mail from now on is owed to every holder. */
  async startAgents(): Promise<void> {
    const { site, plan, evidence, holders } = this;
    for (const pod of gateways) evidence.idleMounts[pod] = { before: await this.idleMounts(pod), after: 0 };
    const secret = await insist('a mail', () => this.mail.deliver({ subject: evidence.marker, body: evidence.marker }));
    for (const holder of holders) await insist('a feed', () => holder.pushAgent(feedAgent(plan, evidence.marker)));
    for (const holder of holders) {
      await until('an open feed', async () => (await holder.overview()).agents[0]?.feed === 'Polling');
    }
    const capped = gateways.flatMap((pod) => holders.find((holder) => holder.pod === pod) ?? []);
    for (const holder of holders) {
      const definitions = [timerAgent(plan, secret.id), ...(capped.includes(holder) ? cappedAgents() : [])];
      const objects = await Promise.all(definitions.map((definition) => holder.agentObject(definition)));
      await insist('Agents', () => site.kubectl.apply(objects));
      // Spreads the timers a little, since each is anchored when it is accepted.
      await sleep(plan.periodSeconds * 8);
    }
    for (const holder of capped) {
      await site.waitForStatus('agent', `${holder.name}-capped`, ({ state }) => state === 'RunCapReached');
      await site.waitForStatus('agent', `${holder.name}-thrifty`, ({ state }) => state === 'TokenCapReached');
    }
  }

  /** Kills the pod's workers, and counts its mounts once it says that every folder is locked. */
  idleMounts(pod: string): Promise<number> {
    return until(`${pod} to be idle`, async () => {
      const gateway = await containerOf(this.site, pod);
      if (gateway.children.length > 0) return void (await kill(this.site, gateway.children));
      for (const holder of this.holders.filter((each) => each.pod === pod)) {
        const { state } = await holder.overview();
        if (state.workers > 0 || !state.folderLocked) throw new Error(`The folder of ${holder.name} is open.`);
      }
      return (await measure(this.site, [gateway]))[0]?.mounts;
    });
  }

  /** Lends a holder whom no other lane is using. */
  async withHolder<T>(dice: Dice, work: (holder: Holder) => Promise<T>, pod?: string): Promise<T> {
    const order = dice.shuffle(this.holders.filter((holder) => (pod ?? holder.pod) === holder.pod));
    const holder = await until('a free holder', () => {
      const free = order.find((each) => !this.#borrowed.has(each));
      if (free) this.#borrowed.add(free);
      return free;
    });
    try {
      return await work(holder);
    } finally {
      this.#borrowed.delete(holder);
    }
  }

  /** Kills a container's main process, having kept the log that will go with it. */
  async crash({ pod, name, id, main }: Container): Promise<void> {
    const { site, evidence } = this;
    const readLog = () => site.kubectl.run('logs', pod, `--container=${name}`);
    evidence.exposed[`the log of ${pod} (${id.slice(0, 8)})`] = await insist('a log', readLog);
    if (!(await kill(site, [main]))) throw new Error(`The ${name} of ${pod} had ended by itself.`);
    (evidence.restarts[pod] ??= { counted: 0, injected: 0 }).injected++;
  }

  /** A letter's id is known only from the answer, so one whose answer was lost is owed to nobody. */
  async deliverMail(): Promise<string> {
    const { id } = await insist('a mail', () => this.mail.deliver({ subject: this.evidence.marker }));
    this.evidence.mails.push(id);
    return id;
  }

  /** The scenario goes on, and fails at its end. */
  incident(where: string, error: unknown): void {
    const causes = [];
    for (let cause = error; cause; cause = (cause as Error).cause) {
      causes.push(cause instanceof Error ? cause.message : inspect(cause));
    }
    this.evidence.incidents.push(`${where}: ${causes.join(' ')}`);
    this.log(`INCIDENT ${this.evidence.incidents.at(-1)}`);
  }
}
