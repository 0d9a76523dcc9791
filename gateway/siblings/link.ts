import type { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { Attested } from '../../egress/identity/attested.ts';
import { platformClassOf } from '../../egress/identity/configuration.ts';
import { requirePin } from '../../egress/identity/pin.ts';
import type { Attester } from '../../egress/ratls/attester.ts';
import { attestedPool } from '../../egress/ratls/pool.ts';
import { refusalOfRuntime, type Consent, type Grant } from '../api/consent.ts';
import type { Sibling } from '../api/control.ts';
import { RpcClient, send, type Input, type Output } from '../api/rpc.ts';
import { FOLDER_PATH, SIBLING_PREFIX, siblingMethods } from './protocol.ts';

type Methods = typeof siblingMethods;

const CALL_TIMEOUT_MS = 5000;

/** The way to one boot of one sibling. Every connection must prove what the first one proved. */
export class Link {
  readonly sibling: Sibling;
  readonly #client: RpcClient<Methods>;
  readonly #ownBoot: string;
  #peer: Attested | undefined;

  constructor(sibling: Sibling, attester: Attester, ownBoot: string) {
    this.sibling = sibling;
    this.#ownBoot = ownBoot;
    const accept = (peer: Attested) => {
      const { identity, signature, tcb } = this.#peer ?? peer;
      requirePin(peer, { role: 'runtime', platformClass: platformClassOf(attester.platform), identities: [identity] });
      if (!isDeepStrictEqual([signature, tcb], [peer.signature, peer.tcb]))
        throw new AttestationError('IdentityNotPinned');
      this.#peer = peer;
    };
    const pool = attestedPool(
      'https://sibling.invalid',
      { open: sibling, credential: { attester }, accept, timeoutMs: CALL_TIMEOUT_MS },
      { connections: 4 },
    );
    this.#client = new RpcClient(pool, SIBLING_PREFIX, siblingMethods);
  }

  call<Name extends keyof Methods>(name: Name, input: Input<Methods, Name>): Promise<Output<Methods, Name>> {
    return this.#client.call(name, input, AbortSignal.timeout(CALL_TIMEOUT_MS));
  }

  /** Rejects if the sibling cannot be reached. */
  async attested(): Promise<Attested> {
    if (!this.#peer) await this.call('drop', { holders: [] });
    if (!this.#peer) throw new AttestationError('Unreachable');
    return this.#peer;
  }

  async allowedBy(consent: Consent): Promise<boolean> {
    return !refusalOfRuntime(consent, await this.attested());
  }

  /** Resolves with the holders whose grants it took. */
  async keep(grants: Grant[]): Promise<string[]> {
    return (await this.call('keep', { from: this.#ownBoot, grants })).kept;
  }

  async announce(holder: string): Promise<void> {
    await this.call('expect', { from: this.#ownBoot, holder });
  }

  async sendFolder(holder: string, copy: Readable, signal: AbortSignal): Promise<void> {
    const body = await send(this.#client.dispatcher, {
      method: 'PUT',
      path: FOLDER_PATH,
      query: { holder, from: this.#ownBoot },
      body: copy,
      signal,
    });
    await body.dump();
  }

  close(): void {
    this.#client.dispatcher.destroy().catch(() => undefined);
  }
}
