import { createSecretKey, hash, randomBytes, type KeyObject } from 'node:crypto';
import { sealTo } from '../../egress/keys/sealed-to.ts';
import type { SigningKey } from '../../egress/keys/signing-key.ts';
import type { LedgerHead } from '../api/ids.ts';
import { encryptBody, signLine, type Opening } from '../api/ledger-line.ts';
import { MAX_EVENT_BYTES, type LedgerEvent } from '../api/ledger.ts';

/** A reader needs an epoch's first entry to decrypt the rest, so a log that drops old lines loses this much more. */
const EPOCH_BYTES = 512 * 1024;
const KEPT_ARGUMENT_CHARACTERS = 2048;

interface Epoch {
  id: string;
  key: KeyObject;
  /** Until the first entry has carried it. */
  opening: Opening | undefined;
  bytes: number;
}

export interface LedgerOwner {
  holder: string;
  endorsement: string;
}

/** The plaintext of an entry. */
export function bodyOf(event: LedgerEvent, at: number): string {
  let body = JSON.stringify({ at, ...event });
  if (Buffer.byteLength(body) > MAX_EVENT_BYTES && event.kind === 'decision') {
    const json = JSON.stringify(event.args);
    const args = {
      cut: json.slice(0, KEPT_ARGUMENT_CHARACTERS),
      bytes: Buffer.byteLength(json),
      sha256: hash('sha256', json),
    };
    body = JSON.stringify({ at, ...event, args });
  }
  if (Buffer.byteLength(body) > MAX_EVENT_BYTES) {
    throw new RangeError(`A ledger event of kind ${event.kind} is larger than ${MAX_EVENT_BYTES} bytes.`);
  }
  return body;
}

/** Encrypts, chains and signs entries. One call at a time. */
export class LedgerSealer {
  readonly #owner: LedgerOwner;
  readonly #key: SigningKey;
  #readers: readonly string[] = [];
  #epoch: Epoch | undefined;
  head: LedgerHead;

  constructor(owner: LedgerOwner, key: SigningKey, head: LedgerHead) {
    this.#owner = owner;
    this.#key = key;
    this.head = head;
  }

  /** Starts an epoch now, so that the next entry does not wait for public-key work. */
  async setReaders(readers: readonly string[]): Promise<void> {
    const all = [...new Set([this.#owner.holder, ...readers])];
    this.#epoch = await this.#startEpoch(all);
    this.#readers = all;
  }

  continueAfter(head: LedgerHead): void {
    if (head.seq <= this.head.seq) return;
    this.head = head;
    this.#epoch = undefined;
  }

  async seal(bodies: readonly string[], into: string[]): Promise<void> {
    for (const json of bodies) {
      if (!this.#epoch || this.#epoch.bytes >= EPOCH_BYTES) this.#epoch = await this.#startEpoch(this.#readers);
      const epoch = this.#epoch;
      const seq = this.head.seq + 1;
      const line = signLine(
        {
          seq,
          holder: this.#owner.holder,
          signer: this.#key.publicKey,
          epoch: epoch.id,
          prev: this.head.hash,
          opening: epoch.opening,
          body: encryptBody(json, seq, epoch.key),
        },
        this.#key.privateKey,
      );
      epoch.opening = undefined;
      epoch.bytes += line.text.length;
      this.head = { seq, hash: line.hash };
      into.push(line.text);
    }
  }

  async #startEpoch(readers: readonly string[]): Promise<Epoch> {
    const key = randomBytes(32);
    const keys = await Promise.all(readers.map(async (reader) => [reader, await sealTo(reader, key)] as const));
    return {
      id: randomBytes(9).toString('base64url'),
      key: createSecretKey(key),
      opening: { endorsement: this.#owner.endorsement, keys: Object.fromEntries(keys) },
      bytes: 0,
    };
  }
}
