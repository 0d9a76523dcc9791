import { EventEmitter, once, setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Pool } from 'undici';
import type { Reason } from '../../crds/reasons.ts';
import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { CollateralSource } from '../../egress/evidence/collateral-source.ts';
import type { Report } from '../../egress/evidence/collateral.ts';
import type { Attested } from '../../egress/identity/attested.ts';
import { RATLS_PORT } from '../../egress/identity/pod-shape.ts';
import type { SigningKey } from '../../egress/keys/signing-key.ts';
import { attestedPool } from '../../egress/ratls/pool.ts';
import {
  controlClient,
  type Command,
  type CommandResult,
  type ControlClient,
  type controlMethods,
  type Cursor,
} from '../../gateway/api/control.ts';
import type { Input, Output } from '../../gateway/api/rpc.ts';
import { backoffMs, pause } from '../kit/backoff.ts';
import type { Cached } from '../kit/resource.ts';
import { CommandBatcher } from './command-batcher.ts';
import { PodMirror, type MirrorListener } from './pod-mirror.ts';
import { startUpReason } from './start-up-reason.ts';

type Methods = typeof controlMethods;

const POLL_SECONDS = 15;
const POLL_MARGIN_MS = 15_000;
const CALL_TIMEOUT_MS = 60_000;
const MAX_RESPONSE_BYTES = 128 * 2 ** 20;

export interface LinkOptions {
  log: Logger;
  key: SigningKey;
  allowSimulated: boolean;
  collateral: CollateralSource;
  /** Told of each batch that starts runs, with a promise of its end. */
  dispatching(runs: number, done: Promise<unknown>): void;
}

export interface LinkListener extends MirrorListener {
  /** It connected, was lost, restarted, or began or ceased to drain. */
  availabilityChanged(): void;
  podChanged(): void;
}

export type LinkedPod = Cached & { ip: string; harnessKey: string };

/** The operator's attested connection to one pod, and its mirror of that pod's state. */
export class PodLink {
  readonly pod: LinkedPod;
  readonly mirror = new PodMirror();
  /** Offers carry whole definitions, so few may share a batch. */
  readonly offering = pLimit(8);
  /** Both are unset until the first attempt ends, and statuses are left alone meanwhile. */
  connectedAt: number | undefined;
  trouble: Reason | undefined;
  /** The last report that needed vendor collateral. Simulated pods have none. */
  report: Report | undefined;

  /** What this boot of the pod has been told, by topic. */
  readonly told = new Map<string, string>();
  readonly #asking = pLimit(2);
  readonly #options: LinkOptions;
  readonly #listener: LinkListener;
  readonly #closed = new AbortController();
  readonly #progress = new EventEmitter().setMaxListeners(0);
  readonly #pool: Pool;
  readonly #client: ControlClient;
  readonly #batcher = new CommandBatcher((commands) => this.#deliver(commands));

  constructor(pod: LinkedPod, options: LinkOptions, listener: LinkListener) {
    this.pod = pod;
    this.#options = options;
    this.#listener = listener;
    setMaxListeners(0, this.#closed.signal);
    this.#pool = attestedPool(
      'https://pod',
      {
        open: { host: pod.ip, port: RATLS_PORT },
        credential: { key: options.key },
        accept: (peer) => this.#accept(peer),
        collateralFor: async (report) => (await options.collateral.get((this.report = report))).collateral,
      },
      {
        connections: 8,
        maxResponseSize: MAX_RESPONSE_BYTES,
        headersTimeout: CALL_TIMEOUT_MS,
        bodyTimeout: CALL_TIMEOUT_MS,
      },
    );
    this.#client = controlClient(this.#pool);
    void this.#follow();
  }

  get connected(): boolean {
    return this.connectedAt !== undefined;
  }

  /** A pod takes consents back from its siblings, so it is given no holder before it knows them. */
  get serving(): boolean {
    return this.connected && this.told.has('siblings');
  }

  /** Resolves once the mirror shows the effect, so the next reconcile does not repeat the command. */
  send(command: Command): Promise<CommandResult> {
    return this.#batcher.send(command);
  }

  /** For a command that the mirror says must succeed. */
  async order(command: Command): Promise<void> {
    const { refusal } = await this.send(command);
    if (refusal) throw new Error(`Pod ${this.pod.name} refused ${command.type}: ${refusal}.`);
  }

  /** Questions take turns, so that they never use up the connections that dispatches need. */
  call<Name extends keyof Methods>(name: Name, input: Input<Methods, Name>): Promise<Output<Methods, Name>> {
    return this.#asking(() => this.#client.call(name, input));
  }

  close(): void {
    this.#closed.abort();
    this.connectedAt = undefined;
    void this.#pool.destroy();
  }

  #accept({ configuration, platform }: Attested): void {
    if (configuration.role !== 'runtime') throw new AttestationError('RoleMismatch');
    if (platform === 'simulated' && !this.#options.allowSimulated) throw new AttestationError('SimulationRefused');
  }

  async #deliver(commands: Command[]): Promise<CommandResult[]> {
    const answer = this.#client.call('commands', { commands });
    this.#options.dispatching(commands.filter(({ type }) => type === 'startRun').length, answer);
    const { results, cursor } = await answer;
    while (!this.#shows(cursor)) await once(this.#progress, 'changed', { signal: this.#closed.signal });
    return results;
  }

  #shows({ boot, revision }: Cursor): boolean {
    const { cursor } = this.mirror;
    if (!this.connected || cursor?.boot !== boot) throw new Error(`Pod ${this.pod.name} restarted or was lost.`);
    return cursor.revision >= revision;
  }

  async #follow(): Promise<void> {
    const { signal } = this.#closed;
    // A second connection is kept attested, so that a dispatch does not wait for a quote.
    const warmer = setInterval(() => {
      if (this.connected) this.#client.call('commands', { commands: [] }).catch(() => undefined);
    }, POLL_SECONDS * 1000);
    for (let failures = 0; !signal.aborted;) {
      try {
        await this.#poll(failures === 0 ? POLL_SECONDS : 0);
        failures = 0;
      } catch (error) {
        // One broken connection is not a lost pod.
        if (failures > 0 && !signal.aborted) await this.#lost(error);
        await pause(backoffMs(failures++, 25, this.report ? 5_000 : 500), signal);
      }
      this.#progress.emit('changed');
    }
    clearInterval(warmer);
  }

  async #poll(waitSeconds: number): Promise<void> {
    const { cursor: after, pod: before } = this.mirror;
    const deadline = AbortSignal.timeout(waitSeconds * 1000 + POLL_MARGIN_MS);
    const changes = await this.#client.call('changes', { after, waitSeconds }, deadline);
    if (this.#closed.signal.aborted) return;
    const restarted = changes.cursor.boot !== after?.boot;
    const fresh = restarted || !this.connected;
    if (restarted) this.told.clear();
    if (fresh) {
      this.#options.log.info({ namespace: this.pod.namespace, pod: this.pod.name }, 'Connected to a pod');
      this.connectedAt = Date.now();
      this.trouble = undefined;
    }
    this.mirror.apply(changes, this.#listener);
    if (fresh || changes.reset || changes.pod.draining !== before?.draining) this.#listener.availabilityChanged();
    this.#listener.podChanged();
  }

  async #lost(error: unknown): Promise<void> {
    const refusal = error instanceof AttestationError && error.reason !== 'Unreachable' ? error.reason : undefined;
    const trouble = (await startUpReason(this.pod.ip)) ?? refusal ?? 'PodUnreachable';
    if (trouble === this.trouble || this.#closed.signal.aborted) return;
    const { namespace, name } = this.pod;
    this.#options.log.warn({ namespace, pod: name, reason: trouble, error: String(error) }, 'Cannot reach a pod');
    this.connectedAt = undefined;
    this.trouble = trouble;
    this.#listener.availabilityChanged();
  }
}
