// The control API over real RA-TLS, with volumes and consents in memory, so that tests of the operator need no node.
// Runs take no worker: they end at once, unless `holdRuns` is set.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { definitionDigest, definitionSchema } from '../../crds/agent.ts';
import { decide, utcDay } from '../../crds/decide.ts';
import { scheduleOf } from '../../crds/schedule.ts';
import { configurationIn } from '../../egress/identity/initdata.ts';
import { simulatedAttester } from '../../egress/ratls/attester.ts';
import { serveAttested } from '../../egress/ratls/server.ts';
import { controlMethods } from '../../gateway/api/control.ts';
import { agentIdOf, offerOf } from '../../gateway/api/ids.ts';

export const newFolder = () => ({
  agents: new Map<string, any>(),
  ledger: [] as string[],
  shipped: 0,
  asks: 0,
  movedTo: '',
});
export type Folder = ReturnType<typeof newFolder>;

/** What the tests of one namespace arrange, and what its pods saw. */
export class Script {
  pods = new Map<string, ScriptedPod>();
  volumes = new Map<string, Map<string, Folder>>();
  commands: any[] = [];
  admitted: { pod: string; agent: string; slot: any; at: number }[] = [];
  holdRuns = false;
  lockedOut = 0;
  /** Decides whether a pod with this configuration stays unready, and why. */
  failure: (configuration: any) => string | undefined = () => undefined;
  /** Runs after a command has taken effect and before the operator hears of it. */
  after: (command: any) => unknown = () => undefined;
  copying: () => Promise<boolean> = async () => true;

  volumeOf(pod: string) {
    return this.volumes.get(pod) ?? this.volumes.set(pod, new Map()).get(pod)!;
  }

  homeOf(holder: string) {
    return [...this.pods.values()].find((pod) => pod.holders.get(holder)?.phase.match(/Consent|Wallet/))!;
  }

  goodCopiesOf(holder: string) {
    return [...this.volumes].filter(([, volume]) => volume.get(holder)?.movedTo === '').map(([pod]) => pod);
  }
}

export class ScriptedPod {
  readonly boot = randomUUID();
  readonly name: string;
  readonly volume: Map<string, Folder>;
  readonly holders = new Map<string, any>();
  readonly copies = new Set<string>();
  readonly sockets = new Set<any>();
  siblings: any[] = [];
  draining = false;
  identity = '';
  failure?: string;
  #script: Script;
  #revision = 0;
  #changed = new Map<string, number>();
  #changes = new EventEmitter().setMaxListeners(0);
  #servers: any[] = [];

  constructor(name: string, script: Script) {
    this.name = name;
    this.#script = script;
    this.volume = script.volumeOf(name);
  }

  async start(ip: string, initdata: string, operatorKey: string) {
    const configuration = configurationIn(initdata);
    this.failure = this.#script.failure(configuration);
    const health = createServer((_, response) =>
      response.writeHead(this.failure ? 503 : 200).end(JSON.stringify({ reason: this.failure })),
    );
    this.#servers.push(health.listen(8080, ip));
    if (this.failure) return;
    const attester = await simulatedAttester(configuration);
    this.identity = attester.identity;
    const http = createServer(async (request, response) => {
      const method = request.url!.split('/').at(-1)!;
      const input = (controlMethods as any)[method].input.parse(await json(request).catch(() => ({})));
      response.end(JSON.stringify(await (this as any)[method](input)));
    });
    const server = serveAttested({
      attester,
      http,
      admit: (caller) => caller.kind !== 'key' || caller.key === operatorKey,
    });
    server.on('connection', (socket) => this.sockets.add(Object.assign(socket, { openedAt: performance.now() })));
    this.#servers.push(server);
    await once(server.listen(8443, ip), 'listening');
  }

  stop() {
    for (const server of this.#servers) server.close().closeAllConnections?.();
    for (const socket of this.sockets) socket.destroy();
    this.#changes.emit('change');
  }

  consent(holder: string) {
    if (!this.volume.has(holder)) this.volume.set(holder, newFolder());
    this.#enter(holder, 'Consented');
  }

  /** Changes a folder from the holder's side. */
  edit(holder: string, change: (folder: Folder) => void) {
    change(this.volume.get(holder)!);
    this.#enter(holder, this.holders.get(holder).phase);
  }

  endRuns(holder: string) {
    this.edit(holder, ({ agents }) => agents.forEach((agent) => endRun(agent)));
  }

  async commands({ commands }: any) {
    const results = [];
    for (const command of commands) {
      this.#script.commands.push({ ...command, pod: this.name });
      results.push({ refusal: this.#obey(command), at: Date.now() });
      await this.#script.after(command);
    }
    return { results, cursor: { boot: this.boot, revision: this.#revision } };
  }

  async changes({ after, waitSeconds }: any) {
    const reset = after?.boot !== this.boot;
    if (!reset && after.revision === this.#revision) {
      await once(this.#changes, 'change', { signal: AbortSignal.timeout(waitSeconds * 1000) }).catch(() => undefined);
      await new Promise(setImmediate);
    }
    const answer = {
      cursor: { boot: this.boot, revision: this.#revision },
      reset,
      pod: this.#state(),
      holders: [] as any[],
      agents: [] as any[],
      gone: [] as any[],
    };
    for (const [key, revision] of this.#changed) {
      const [holder, id] = key.split(' ') as [string, string?];
      if (!holder || (!reset && revision <= after.revision)) continue;
      const state = id ? this.#agentState(holder, id) : this.#holderState(holder);
      if (state) (id ? answer.agents : answer.holders).push(state);
      else if (!reset) answer.gone.push({ holder, agent: id });
    }
    return answer;
  }

  checkUpgrade = () => ({
    lockedOut: Math.min(this.#script.lockedOut, this.holders.size),
    peersLost: 0,
    copies: [...this.copies],
    copiesLockedOut: [],
  });
  findFolder = ({ holder }: any) => ({ found: this.volume.get(holder)?.movedTo === '' });
  ledger({ holder, after, limit }: any) {
    const lines = this.volume.get(holder)!.ledger.slice(after, after + limit);
    return { lines, last: after + lines.length };
  }

  #obey(command: any): string | undefined {
    const { holder, agent: id } = command;
    const folder = this.volume.get(holder);
    const agent = folder?.agents.get(id);
    if (id) this.#touch(`${holder} ${id}`);
    switch (command.type) {
      case 'setSiblings':
        this.siblings = command.siblings;
        for (const [key, { phase }] of this.holders) this.#enter(key, phase);
        return;
      case 'drain':
        this.draining = command.draining;
        return this.#touch('');
      case 'placeHolder': {
        const copied = this.#others().some((pod) => pod.copies.has(holder));
        const phase = !folder ? 'AwaitingConsent' : folder.movedTo ? 'Moved' : copied ? 'Consented' : 'AwaitingWallet';
        this.holders.set(holder, {
          phase,
          ...this.holders.get(holder),
          paused: command.paused,
          limits: command.limits,
        });
        return this.#enter(holder, this.holders.get(holder).phase);
      }
      case 'releaseHolder':
        if (!folder?.movedTo) for (const pod of this.#others()) pod.copies.delete(holder);
        this.holders.delete(holder);
        return this.#touch(holder);
      case 'purgeHolder':
        return this.holders.has(holder) ? 'StillPlaced' : void this.volume.delete(holder);
      case 'moveHolder':
        return void this.#move(holder, this.#script.pods.get(command.to)!);
      case 'offerAgent':
        return this.#judge(holder, definitionSchema.parse(command.definition), command.signature);
      case 'withdrawAgent':
        return void Object.assign(agent, { offer: undefined, schedule: undefined });
      case 'pauseAgent':
        return void (agent.pausedBy = command.paused ? ['cluster'] : []);
      case 'requestRun':
        agent.requestToken = command.token;
        return agent.runOnRequest ? void (agent.record.request = { seq: agent.admittedSlots }) : 'RequestNotAllowed';
      case 'cancelRun':
        return endRun(agent, 'Cancelled');
      case 'markShipped':
        folder!.shipped = command.seq;
        return this.#touch(holder);
      case 'startRun':
        return this.#admit(holder, agent, command.slot);
    }
  }

  #judge(holder: string, definition: any, signature: string): undefined {
    const id = agentIdOf(definition.name);
    const { agents } = this.volume.get(holder)!;
    const agent = agents.get(id) ?? agents.set(id, newAgent(id)).get(id);
    const digest = definitionDigest(definition);
    Object.assign(agent, {
      offer: offerOf(digest, signature),
      refusal: { '': 'Unsigned', bad: 'BadSignature' }[signature],
    });
    const schedule = scheduleOf(definition, Date.now(), definition.limits.runsPerDay ?? 10_000);
    if (!agent.refusal)
      Object.assign(agent, { acceptedDigest: digest, schedule, runOnRequest: definition.runOnRequest });
    this.#touch(`${holder} ${id}`);
  }

  #admit(holder: string, agent: any, slot: any) {
    const now = Date.now();
    const state = this.#agentState(holder, agent.id);
    if (this.draining) return 'Draining';
    const decision: any = state && decide(agent.schedule, state.record, now);
    if (!isDeepStrictEqual(decision?.slot, slot)) return 'SlotRefused';
    this.#script.admitted.push({ pod: this.name, agent: agent.id, slot, at: now });
    Object.assign(agent.record, {
      active: true,
      lastDue: slot.due ?? agent.record.lastDue,
      lastStartedAt: now,
      request: undefined,
    });
    agent.record.runsToday++;
    agent.admittedSlots++;
    agent.skippedSlots += decision.skipped;
    agent.activeRun = { id: randomUUID(), slot, admittedAt: now, startedAt: now, phase: 'Running' };
    if (!this.#script.holdRuns) endRun(agent);
  }

  async #move(holder: string, target: ScriptedPod) {
    const state = this.holders.get(holder);
    const { phase } = state;
    state.movingTo = target.name;
    this.#enter(holder, 'Moving');
    state.moveFailed = !(await this.#script.copying());
    state.movingTo = undefined;
    if (state.moveFailed) return this.#enter(holder, phase);
    const folder = this.volume.get(holder);
    if (folder) target.volume.set(holder, structuredClone(folder));
    this.volume.set(holder, { ...newFolder(), movedTo: target.name });
    if (phase === 'Consented') this.copies.add(holder);
    this.#enter(holder, 'Moved');
  }

  #others() {
    return this.siblings.flatMap(({ name, boot }) =>
      [this.#script.pods.get(name)!].filter((pod) => pod?.boot === boot),
    );
  }

  #enter(holder: string, phase: string): undefined {
    const keeper = phase === 'Consented' ? this.#others()[0] : undefined;
    keeper?.copies.add(holder);
    Object.assign(this.holders.get(holder), { phase, copy: keeper && { pod: keeper.name, boot: keeper.boot } });
    this.#touch(holder);
    for (const id of this.volume.get(holder)?.agents.keys() ?? []) this.#touch(`${holder} ${id}`);
  }

  #touch(key: string): undefined {
    this.#changed.set(key, ++this.#revision);
    this.#changes.emit('change');
  }

  #holderState(holder: string) {
    const { ledger, shipped, asks } = this.volume.get(holder) ?? newFolder();
    const quiet = {
      reclaiming: false,
      folderLocked: true,
      workers: 0,
      storageFull: false,
      day: utcDay(Date.now()),
      tokensToday: 0,
    };
    const head = { seq: ledger.length, hash: 'a'.repeat(64) };
    return (
      this.holders.has(holder) && {
        holder,
        ...this.holders.get(holder),
        ...quiet,
        openAsks: asks,
        asksRaised: asks,
        ledger: { head, shipped },
      }
    );
  }

  #agentState(holder: string, id: string) {
    const agent = this.volume.get(holder)?.agents.get(id);
    const placed = this.holders.get(holder);
    if (!agent || placed?.phase !== 'Consented') return undefined;
    const pausedBy = [...agent.pausedBy, ...(placed.paused ? ['clusterHolder'] : [])];
    return { ...agent, holder, pausedBy, record: { ...agent.record, paused: pausedBy.length > 0 } };
  }

  #state() {
    const running = this.#script.holdRuns
      ? [...this.volume.values()].flatMap(({ agents }) => [...agents.values()]).filter((agent) => agent.activeRun)
          .length
      : 0;
    return {
      ...{
        boot: this.boot,
        identity: this.identity,
        draining: this.draining,
        workers: running,
        running,
        queued: 0,
        copies: this.copies.size,
      },

      disk: { usedBytes: 2 ** 20, totalBytes: 2 ** 30 },
      peers: [{ role: 'model', name: 'model', reachable: true, verdict: 'Attested', responses: { '2xx': 1 } }],
      counters: {
        runs: { Succeeded: this.#script.admitted.length },
        skippedSlots: { Missed: 0 },
        verdicts: {},
        workerStarts: {},
        tokens: 0,
        queueWait: { count: 0, sumSeconds: 0 },
      },
    };
  }
}

export function newAgent(id: string, more: object = {}) {
  const record = { active: false, day: utcDay(Date.now()), runsToday: 0, tokensSpent: false };
  const counts = { waitingChanges: 0, setAsideChanges: 0, admittedSlots: 0, skippedSlots: 0, tokensToday: 0 };
  return { id, private: false, record, pausedBy: [], runs: [], ...counts, ...more };
}

function endRun(agent: any, outcome = 'Succeeded'): undefined {
  if (agent.activeRun)
    agent.runs = [{ ...agent.activeRun, endedAt: Date.now(), outcome, tokens: 0 }, ...agent.runs].slice(0, 10);
  agent.activeRun = undefined;
  agent.record.active = false;
}
