// Whole gateways in this process, with real dsh, sealing, sandboxes and peers. The test plays operator and wallet.
import { randomBytes } from 'node:crypto';
import { cpSync, mkdtempSync, rmSync, chmodSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { definitionDigest, definitionSchema } from '../crds/agent.ts';
import { decide } from '../crds/decide.ts';
import { startPeers } from '../e2e/services/peers.fixture.ts';
import type { Attester } from '../egress/ratls/attester.ts';
import { signDefinition } from '../egress/keys/definition-signature.ts';
import { generateSigningKey, type SigningKey } from '../egress/keys/signing-key.ts';
import { attestedPool } from '../egress/ratls/pool.ts';
import { CONSENT_LIFETIME_MS, folderKeyDigest, signConsent, type Consent } from './api/consent.ts';
import { controlClient, type Command } from './api/control.ts';
import { HolderClient } from './api/holder-client.ts';
import { agentIdOf } from './api/ids.ts';
import { endorseLedger } from './api/ledger-key.ts';
import { startGateway, type Gateway } from './gateway.ts';
import { EventRing } from './pod/event-ring.ts';
import { buildFolderProgram } from './sandbox/sandbox.fixture.ts';
import { TestDisk } from './volume/volume.fixture.ts';

export async function eventually<T>(probe: () => T | Promise<T>, timeoutMs = 40_000): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (performance.now() > deadline) throw new Error(`Still not so: ${probe}`);
    await sleep(25);
  }
}

export class TestHarness {
  readonly operator = generateSigningKey();
  readonly programs = mkdtempSync(join(tmpdir(), 'holdfast-programs-'));
  readonly pods: TestPod[] = [];
  peers!: Awaited<ReturnType<typeof startPeers>>;

  static async start(runtime: object = {}, replicas = 1): Promise<TestHarness> {
    const harness = new TestHarness();
    chmodSync(harness.programs, 0o755);
    cpSync(join(import.meta.dirname, '../dist/worker'), join(harness.programs, 'worker'), { recursive: true });
    await buildFolderProgram(join(harness.programs, 'gateway'));
    harness.peers = await startPeers({
      runtime: { ...runtime, limits: { storage: '32Mi', ...(runtime as any).limits } },
    });
    for (let index = 0; index < replicas; index++) harness.pods.push(new TestPod(harness, `main-${index}`));
    for (const pod of harness.pods) await pod.start();
    return harness;
  }

  async introduce(): Promise<void> {
    const live = this.pods.filter((pod) => pod.gateway);
    for (const pod of live) {
      const siblings = live.filter((other) => other !== pod).map((other) => other.address);
      await pod.send({ type: 'setSiblings', siblings }, { type: 'setMaxWorkers', maxWorkers: 4 });
    }
  }

  /** Placed and consented. */
  async enrol(terms: Partial<Consent> = {}, pod = this.pods[0]): Promise<TestHolder> {
    const holder = new TestHolder(pod);
    await holder.place();
    await holder.consent(terms, { create: true });
    return holder;
  }

  async close(): Promise<void> {
    for (const pod of this.pods) {
      await pod.stop();
      await pod.disk[Symbol.asyncDispose]();
    }
    await this.peers.close();
    rmSync(this.programs, { recursive: true });
  }
}

export class TestPod {
  readonly disk = new TestDisk(2 ** 31);
  readonly logs: string[] = [];
  readonly harness: TestHarness;
  readonly name: string;
  gateway: Gateway | undefined;
  #pools = new Map<SigningKey, ReturnType<typeof attestedPool>>();

  constructor(harness: TestHarness, name: string) {
    this.harness = harness;
    this.name = name;
  }

  get address() {
    return {
      name: this.name,
      host: '127.0.0.1',
      port: this.gateway!.port,
      boot: this.gateway!.pod.services.changes.boot,
    };
  }

  get control() {
    return controlClient(this.connection(this.harness.operator));
  }

  connection(key: SigningKey) {
    const open = { host: '127.0.0.1', port: this.gateway!.port };
    if (!this.#pools.has(key))
      this.#pools.set(key, attestedPool('https://pod.invalid', { open, credential: { key }, accept() {} }));
    return this.#pools.get(key)!;
  }

  async start(attester: Attester = this.harness.peers.attester): Promise<void> {
    const { operator, programs } = this.harness;
    this.gateway = await startGateway({
      attester,
      operatorKey: operator.publicKey,
      events: new EventRing(pino({}, { write: (line) => void this.logs.push(line) })),
      listen: { port: 0, host: '127.0.0.1' },
      device: this.disk.device,
      mountPoint: this.disk.mountPoint,
      workerDirectory: join(programs, 'worker'),
      folderProgram: join(programs, 'gateway/folder.js'),
    });
    await this.harness.introduce();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.destroy()));
    this.#pools.clear();
    await this.gateway?.stop(0);
    this.gateway = undefined;
  }

  /** Resolves with each command's refusal. */
  async send(...commands: Command[]) {
    return (await this.control.call('commands', { commands })).results.map(({ refusal }) => refusal);
  }

  state() {
    return this.control.call('changes', { waitSeconds: 0 });
  }
}

export class TestHolder {
  readonly key = generateSigningKey();
  readonly holder = this.key.publicKey;
  readonly folderKey = randomBytes(32);
  pod: TestPod;
  #time = Date.now() - 60_000;

  constructor(pod: TestPod) {
    this.pod = pod;
  }

  get wallet() {
    return new HolderClient(this.pod.connection(this.key));
  }

  /** The gateway's own view of this holder, to stage what no request can. */
  get inside() {
    return this.pod.gateway!.pod.placed.get(this.holder)!.consented!;
  }

  /** Later at each call. */
  now(): number {
    return ++this.#time;
  }

  place(placement: object = {}) {
    return this.pod.send({ type: 'placeHolder', holder: this.holder, paused: false, limits: {}, ...placement });
  }

  async grant(terms: Partial<Consent> = {}) {
    const { attester, publisher } = this.pod.harness.peers;
    const issuedAt = this.now();
    const consent: Consent = {
      enrolment: 'first-enrolment',
      harness: 'main',
      platformClass: 'simulated',
      identities: [attester.identity],
      publishers: [{ key: publisher.publicKey, runtimes: true, agents: true }],
      minSerial: 1,
      folderKeyDigest: folderKeyDigest(this.folderKey),
      issuedAt,
      expiresAt: issuedAt + CONSENT_LIFETIME_MS,
      ...terms,
    };
    return { consent: await signConsent(consent, this.key), folderKey: this.folderKey.toString('base64url') };
  }

  async consent(terms: Partial<Consent> = {}, request: object = {}) {
    const ledgerEndorsement = await endorseLedger(this.folderKey, this.key);
    return this.wallet.call('consent', { ...(await this.grant(terms)), ledgerEndorsement, ...request });
  }

  async signed(fields: object, signer = this.key, claims: object = {}) {
    const definition = definitionSchema.parse({ name: 'Triage', instructions: 'You sort mail.', ...fields });
    const digest = definitionDigest(definition);
    return {
      definition,
      signature: await signDefinition({ digest, holder: this.holder, signedAt: this.now(), ...claims }, signer),
    };
  }

  async offer({ definition, signature }: Awaited<ReturnType<TestHolder['signed']>>) {
    await this.pod.send({ type: 'offerAgent', holder: this.holder, definition, signature });
    return (await this.agent(definition.name))!;
  }

  async declare(fields: object = {}) {
    return this.offer(await this.signed(fields));
  }

  async state() {
    return (await this.pod.state()).holders.find(({ holder }) => holder === this.holder)!;
  }

  async agent(name = 'Triage') {
    return (await this.pod.state()).agents.find(({ holder, id }) => holder === this.holder && id === agentIdOf(name));
  }

  /** Does what the operator does, until one run has been admitted. */
  async dispatch(name = 'Triage') {
    return eventually(async () => {
      const state = (await this.agent(name))!;
      const decision = decide(state.schedule!, state.record, Date.now());
      if (decision.kind !== 'run') return undefined;
      const [refusal] = await this.pod.send({
        type: 'startRun',
        holder: this.holder,
        agent: state.id,
        slot: decision.slot,
      });
      return refusal ? undefined : decision;
    });
  }

  /** The newest run, once none is active. */
  async ended(name = 'Triage') {
    const agent = await eventually(async () =>
      (await this.wallet.call('overview', {})).agents.find((found) => found.name === name && !found.activeRun),
    );
    return agent.runs[0];
  }

  async run(name = 'Triage') {
    const { blocked } = await this.wallet.call('run', { name });
    if (blocked) throw new Error(`Blocked: ${blocked}`);
    return this.ended(name);
  }

  async transcript(run: string, name = 'Triage') {
    return (await this.wallet.call('log', { name, run })).text;
  }

  async asks() {
    return (await this.wallet.call('overview', {})).asks;
  }

  answer(id: string, approve: boolean, signature?: string) {
    return this.wallet.call('answer', { id, approve, at: this.now(), signature });
  }

  /** The requests that a peer got for this holder. */
  requestsTo(peer: 'model' | 'mail', holding = '') {
    return this.pod.harness.peers[peer].requests.filter(
      ({ holder, body }) => holder === this.holder && body.includes(holding),
    );
  }
}
