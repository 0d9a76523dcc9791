import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { buffer, json } from 'node:stream/consumers';
import { afterEach, beforeEach } from '@jest/globals';
import { pack } from 'tar-stream';
import { definitionDigest, definitionSchema } from '../../crds/agent.ts';
import { digestOf } from '../../crds/digest.ts';
import { utcDay } from '../../crds/decide.ts';
import { scheduleOf } from '../../crds/schedule.ts';
import { runtimeConfiguration } from '../../egress/identity/configuration.fixture.ts';
import { signIdentity } from '../../egress/identity/identity-signature.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { verifyDefinition } from '../../egress/keys/definition-signature.ts';
import { simulatedAttester } from '../../egress/ratls/attester.ts';
import { callerOf, serveAttested } from '../../egress/ratls/server.ts';
import { verifyConsent } from '../../gateway/api/consent.ts';
import { holderMethods } from '../../gateway/api/holder.ts';
import { holdfastJson } from '../terminal.fixture.ts';

export const definition = (fields: object = {}) =>
  definitionSchema.parse({
    name: 'Inbox triage',
    instructions: 'You triage mail.\n',
    trigger: { every: '2h' },
    ...fields,
  });

export function tarOf(entries: ({ name: string; text?: string } & Record<string, unknown>)[]): Promise<Buffer> {
  const archive = pack();
  for (const { text = '', ...header } of entries) archive.entry(header as any, text);
  archive.finalize();
  return buffer(archive as any);
}

/** Real RA-TLS in front of a holder API that says whatever a test sets, and notes all that it is sent. */
export class ScriptedPod extends EventEmitter {
  address = '';
  identity = '';
  calls: { method: string; input: any }[] = [];
  phase = 'AwaitingConsent';
  reclaiming = false;
  enrolment?: string;
  consent?: any;
  head = { seq: 1, hash: 'one' };
  agents: { definition: any; paused: boolean; private: boolean; signedAt: number; state?: object }[] = [];
  skills: { name: string; files: Record<string, string> }[] = [];
  asks: any[] = [];
  peers: any[] = [{ role: 'model', name: 'qwen3-32b', reachable: true, verdict: 'Attested', responses: {} }];
  archive: Buffer = Buffer.alloc(1024);
  uploaded?: Buffer;
  /** Replaces a method. */
  script: Record<string, (input: any) => unknown> = {};
  readonly http = createServer((request, response) => void this.#serve(request, response));
  #revision = 0;
  #server: any;
  #sockets = new Set<any>();

  /** Starts again at the same address, as another runtime if `runtime` differs. */
  async boot(runtime: object = {}, publisher?: { key: any; serial: number }): Promise<void> {
    const port = this.#server?.address().port ?? 0;
    await this.stop();
    const configuration = runtimeConfiguration(runtime);
    this.identity = measure(configuration).digest;
    const claims = { role: 'runtime', name: 'main', platform: 'simulated', identity: this.identity } as const;
    const signature = publisher && (await signIdentity({ ...claims, serial: publisher.serial }, publisher.key));
    this.#server = serveAttested({ attester: await simulatedAttester(configuration, signature), http: this.http });
    this.#server.on('connection', (socket: any) => this.#sockets.add(socket));
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    this.address = `127.0.0.1:${this.#server.address().port}`;
  }

  async stop(): Promise<void> {
    for (const socket of this.#sockets) socket.destroy();
    await new Promise((resolve) => (this.#server ? this.#server.close(resolve) : resolve(undefined)));
    this.#server = undefined;
  }

  get flags(): string[] {
    return ['--relay', this.address, '-n', 'team', '--harness', 'main'];
  }

  /** Makes a wallet and consents. Returns its public key. */
  async enrol(...flags: string[]): Promise<string> {
    const { publicKey } = await holdfastJson('wallet', 'init');
    await holdfastJson('consent', ...this.flags, '--allow-simulated', '--yes', ...flags);
    return publicKey;
  }

  sent(method: string): any[] {
    return this.calls.filter((call) => call.method === method).map(({ input }) => input);
  }

  change(fields: Partial<ScriptedPod> = {}): void {
    Object.assign(this, fields);
    this.#revision++;
    this.emit('change');
  }

  addAgent(fields: object = {}, state?: object): void {
    this.change({
      agents: [...this.agents, { definition: definition(fields), paused: false, private: true, signedAt: 1, state }],
    });
  }

  ask(subject: object): string {
    const id = digestOf(subject);
    this.change({ asks: [...this.asks, { id, raisedAt: Date.now(), subject }] });
    return id;
  }

  propose(fields: object = {}): string {
    const proposed = definition(fields);
    return this.ask({
      kind: 'definition',
      origin: 'private',
      definition: proposed,
      digest: definitionDigest(proposed),
      paused: false,
    });
  }

  async #serve(request: any, response: any): Promise<void> {
    const [, area, method] = request.url.split(/[/?]/);
    if (area === 'interface') return void this.emit('interface', request, response);
    if (method === 'archive') {
      if (request.method === 'PUT') this.uploaded = await buffer(request);
      return void response.end(request.method === 'GET' ? this.archive : '{}');
    }
    const input = (holderMethods as any)[method].input.parse(await json(request));
    this.calls.push({ method, input });
    try {
      const holder = (callerOf(request.socket) as any).key;
      response.end(JSON.stringify(await (this.script[method]?.(input) ?? this.#answer(method, input, holder))));
    } catch (error: any) {
      response.writeHead(409).end(JSON.stringify({ reason: error.reason ?? 'InternalError', message: error.message }));
    }
  }

  async #answer(method: string, input: any, holder: string): Promise<unknown> {
    switch (method) {
      case 'overview':
        if (input.after === String(this.#revision)) await once(this, 'change');
        return this.#overview(holder);
      case 'consent': {
        const { claims } = await verifyConsent(input.consent);
        const phase = this.phase === 'RolledBack' && !input.acceptRestore ? 'RolledBack' : 'Consented';
        this.change({ consent: claims, enrolment: claims.enrolment, phase });
        return this.#overview(holder).state;
      }
      case 'revoke':
        this.change({ phase: 'Revoked' });
        return {};
      case 'definitions':
        return {
          agents: this.agents.filter((agent) => (input.name ?? agent.definition.name) === agent.definition.name),
          skills: this.skills,
        };
      case 'pushAgent': {
        const { signer, claims } = await verifyDefinition(input.signature);
        if (signer !== holder || claims.digest !== definitionDigest(input.definition)) throw new Error('bad signature');
        const others = this.agents.filter((agent) => agent.definition.name !== input.definition.name);
        this.change({ agents: [...others, { ...input, private: true, signedAt: claims.signedAt }] });
        return {};
      }
      case 'answer':
        this.change({ asks: this.asks.filter(({ id }) => id !== input.id) });
        return {};
      default:
        return {};
    }
  }

  #overview(holder: string) {
    const day = utcDay(Date.now());
    const agents = this.agents.map(({ definition, paused, state, ...agent }) => ({
      name: definition.name,
      id: '0'.repeat(20),
      private: agent.private,
      acceptedDigest: definitionDigest(definition),
      schedule: scheduleOf(definition, Date.now() - 600_000, 48),
      record: { paused, active: false, day, runsToday: 3, tokensSpent: false, lastDue: Date.now() - 600_000 },
      pausedBy: paused ? ['holder'] : [],
      ...{ waitingChanges: 0, setAsideChanges: 0, admittedSlots: 3, skippedSlots: 0, tokensToday: 18_204, runs: [] },
      ...state,
    }));
    const state = {
      ...{
        holder,
        phase: this.phase,
        paused: false,
        limits: { tokensPerDay: 2_000_000 },
        reclaiming: this.reclaiming,
        day,
      },
      ...{ folderLocked: true, workers: 0, storageFull: false, tokensToday: 412_930, openAsks: 0, asksRaised: 0 },
      ledger: { head: this.head, shipped: 0 },
    };
    const plugins = {
      digest: 'c'.repeat(64),
      tree: { dsh: '0.1.0', routine: ['session', 'tools'], chat: ['session', 'bash'] },
    };
    const { enrolment, consent, peers, asks } = this;
    return { revision: String(this.#revision), state, enrolment, consent, plugins, peers, agents, asks };
  }
}

/** A fresh pod for each test. */
export function usePod(onStart: (pod: ScriptedPod) => void): void {
  let pod: ScriptedPod;
  beforeEach(async () => {
    pod = new ScriptedPod();
    await pod.boot();
    onStart(pod);
  });
  afterEach(() => pod.stop());
}
