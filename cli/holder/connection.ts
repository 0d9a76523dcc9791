import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { Attested } from '../../egress/identity/attested.ts';
import type { SigningKey } from '../../egress/keys/signing-key.ts';
import type { ConnectOptions } from '../../egress/ratls/connect.ts';
import { attestedPool } from '../../egress/ratls/pool.ts';
import { HolderClient } from '../../gateway/api/holder-client.ts';
import { GatewayRefusal } from '../../gateway/api/rpc.ts';
import { NotYet } from '../poll.ts';
import { transportTo, type Destination } from './route.ts';

/** Throws to refuse a pod, which has then received nothing. */
export type Accept = (pod: Attested) => void;

/** A holder's way to their pod. Every socket is verified, and passed by `accept`, before a request goes down it. */
export class PodConnection {
  readonly client: HolderClient;
  #pod: Attested | undefined;

  private constructor(transport: Pick<ConnectOptions, 'open' | 'servername'>, key: SigningKey, accept: Accept) {
    const options: ConnectOptions = {
      ...transport,
      credential: { key },
      accept: (pod) => {
        accept(pod);
        this.#pod = pod;
      },
    };
    this.client = new HolderClient(attestedPool('https://pod.holdfast', options));
  }

  static async to(destination: Destination, key: SigningKey, accept: Accept): Promise<PodConnection> {
    return new PodConnection(await transportTo(destination, key.publicKey), key, accept);
  }

  /** What the newest socket proved. */
  get pod(): Attested {
    if (!this.#pod) throw new Error('No pod has been verified yet.');
    return this.#pod;
  }

  close(): Promise<void> {
    return this.client.dispatcher.destroy();
  }
}

const passing = new Set(['Unreachable', 'AttestationBusy', 'CollateralUnavailable']);

/** Tells a pod that is not there yet from one that was refused. */
export function explainFailure(error: unknown, { route }: Destination): unknown {
  const unplaced = 'Check that your Holder has been applied, and that its pod is up.';
  if (error instanceof AttestationError && passing.has(error.reason)) {
    const through = route.kind === 'relay' ? `the relay at ${route.address}` : 'the cluster';
    return new NotYet(`Cannot reach your pod through ${through}. ${error.message} ${unplaced}`);
  }
  if (error instanceof GatewayRefusal && ['NotPlaced', 'Starting'].includes(error.reason)) {
    return new NotYet(`The pod does not serve you yet. ${unplaced}`);
  }
  return error;
}
