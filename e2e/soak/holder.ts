import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { textFile } from '../../cli/holder/archive.ts';
import { signOwnDefinition } from '../../cli/holder/asks.ts';
import { PodConnection } from '../../cli/holder/connection.ts';
import { chooseFolder } from '../../cli/holder/folder-choice.ts';
import { issueConsent, sendGrant } from '../../cli/holder/grant.ts';
import type { Destination } from '../../cli/holder/route.ts';
import { Session } from '../../cli/holder/session.ts';
import { chooseTrust } from '../../cli/holder/terms.ts';
import { readPodLedger } from '../../cli/ledger/pod-ledger.ts';
import { Wallet } from '../../cli/wallet/wallet.ts';
import type { Definition } from '../../crds/agent.ts';
import { readArchive, writeArchive } from '../../gateway/api/archive.ts';
import { INTERFACE_PREFIX, type holderMethods, type Overview } from '../../gateway/api/holder.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';
import { send, type Input, type Output } from '../../gateway/api/rpc.ts';
import type { ActiveRun, EndedRun } from '../../gateway/api/state.ts';
import { uidOf } from '../../gateway/volume/volume.ts';
import type { Site } from '../support/site.ts';
import type { HolderEvidence } from './evidence.ts';
import { insist, until } from './patience.ts';

type Methods = typeof holderMethods;

const apiVersion = 'holdfast.dev/v1alpha1';
const CALL_TIMEOUT_MS = 60_000;

/** A holder who uses the wallet's own code in this process, and keeps all that their pod has acknowledged. */
export class Holder {
  readonly name: string;
  readonly pod: string;
  readonly promised: HolderEvidence['promised'] = { heads: [], runs: [], uploads: {} };
  readonly #session: Session;

  private constructor(name: string, pod: string, session: Session) {
    this.name = name;
    this.pod = pod;
    this.#session = session;
  }

  /** Consents once. Nothing here ever restores that consent, so the pods must keep it alive between them. */
  static async enrol(site: Site, name: string, relay: string): Promise<Holder> {
    const wallet = await Wallet.create({ wallet: join(site.dir, `${name}.json`) });
    const spec = { harness: 'main', publicKey: wallet.key.publicKey };
    await insist('a Holder', () => site.kubectl.apply([{ apiVersion, kind: 'Holder', metadata: { name }, spec }]));
    const { pod = '' } = await site.waitForStatus('holder', name, ({ state }) => state === 'AwaitingConsent');
    const route = { kind: 'relay', address: relay } as const;
    await insist(`the consent of ${name}`, () => consent(wallet, { ...spec, namespace: site.namespace, route }));
    return new Holder(name, pod, await Session.open({}, wallet));
  }

  get key(): string {
    return this.#session.wallet.key.publicKey;
  }

  /** Of their processes in the pod. */
  get uid(): number {
    return uidOf(this.#session.wallet.folderKey(this.#session.enrolment.consent));
  }

  call<Name extends keyof Methods>(name: Name, input: Input<Methods, Name>): Promise<Output<Methods, Name>> {
    return this.#session.client.call(name, input, AbortSignal.timeout(CALL_TIMEOUT_MS));
  }

  async overview(): Promise<Overview> {
    const overview = await this.#session.overview(undefined, undefined, 0);
    const head = overview.state.ledger?.head;
    if (head && head.hash !== this.promised.heads.at(-1)?.hash) this.promised.heads.push(head);
    return overview;
  }

  async agentObject(definition: Definition): Promise<object> {
    const spec = { ...definition, holder: this.name, signature: await signOwnDefinition(this.#session, definition) };
    return { apiVersion, kind: 'Agent', metadata: { name: `${this.name}-${definition.name}` }, spec };
  }

  async pushAgent(definition: Definition): Promise<void> {
    const signature = await signOwnDefinition(this.#session, definition);
    await this.call('pushAgent', { definition, signature, paused: false });
  }

  /** Gives the run's id, unless it has to wait for another. */
  async run(name: string): Promise<string | undefined> {
    const { run } = await this.call('run', { name });
    if (run) this.promised.runs.push(run);
    return run;
  }

  async activeRun(name: string): Promise<ActiveRun | undefined> {
    return (await this.overview()).agents.find((agent) => agent.name === name)?.activeRun;
  }

  /** Asking during a run would start another right after it, and so on for as long as one asks. */
  async runIfIdle(name: string): Promise<string | undefined> {
    return (await this.activeRun(name)) ? undefined : this.run(name);
  }

  endOf(name: string, run: string): Promise<EndedRun> {
    return until(`the end of run ${run} of ${this.name}`, async () =>
      (await this.call('runs', { name })).runs.find(({ id }) => id === run),
    );
  }

  async upload(path: string, contents: string): Promise<void> {
    await this.#session.client.uploadArchive(writeArchive([textFile(path, contents)]));
    this.promised.uploads[path] = contents;
  }

  /** Opens a conversation with these words, and gives its id. */
  async chat(words: string): Promise<string> {
    const { items } = await this.#interface<{ items: { title: string; workspaceId: string }[] }>('workspace.list', {});
    const workspaceId = items.find(({ title }) => title === 'Chat')?.workspaceId;
    const { sessionId } = await this.#interface<{ sessionId: string }>('session.create', { workspaceId });
    await this.#interface('session.prompt', { sessionId, mode: 'queue', content: [{ type: 'text', text: words }] });
    return sessionId;
  }

  /** All of the folder but its session logs. */
  async files(): Promise<Record<string, string>> {
    const files: Record<string, string> = {};
    for await (const { path, contents } of readArchive(await this.#session.client.downloadArchive())) {
      const read = await text(contents as AsyncIterable<Buffer>);
      if (path[0] !== 'sessions') files[path.join('/')] = read.slice(0, 4096);
    }
    return files;
  }

  async ledger(): Promise<Pick<HolderEvidence, 'ledger' | 'ledgerProblems'>> {
    const ledger: LedgerEntry[] = [];
    const { problems } = await readPodLedger(this, this.#session.wallet.key, (page) => void ledger.push(...page));
    return { ledger, ledgerProblems: problems };
  }

  close(): Promise<void> {
    return this.#session.connection.close();
  }

  async #interface<Value>(method: string, payload: object): Promise<Value> {
    const body = await send(this.#session.client.dispatcher, {
      method: 'POST',
      path: `${INTERFACE_PREFIX}/api/${method}`,
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload }),
      signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
    });
    const { result } = (await body.json()) as { result: { ok: boolean; value: Value } };
    if (!result.ok) throw new Error(`${method}: ${JSON.stringify(result)}`);
    return result.value;
  }
}

/** `holdfast consent` without its screen. */
async function consent(wallet: Wallet, destination: Destination): Promise<void> {
  const { namespace, harness, route } = destination;
  const connection = await PodConnection.to(destination, wallet.key, () => undefined);
  try {
    const overview = await connection.client.call('overview', {});
    const { pod } = connection;
    const { create, enrolment, platformClass } = chooseFolder(wallet, destination, pod, overview.enrolment, {});
    const terms = { enrolment, platformClass, harness, ...chooseTrust(pod, {}, undefined) };
    const consent = issueConsent(wallet, terms, undefined);
    await sendGrant(wallet, connection, consent, { create });
    const shown = { identity: pod.identity, facts: {} };
    await wallet.update(destination, () => ({ namespace, harness, route, consent, shown }));
  } finally {
    await connection.close();
  }
}
