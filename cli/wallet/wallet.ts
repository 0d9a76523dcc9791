import { hkdfSync, randomBytes } from 'node:crypto';
import { mkdir, realpath } from 'node:fs/promises';
import { dirname } from 'node:path';
import { signingKeyFromSeed, type SigningKey } from '../../egress/keys/signing-key.ts';
import type { Consent } from '../../gateway/api/consent.ts';
import { Refusal } from '../failure.ts';
import type { WalletOptions } from '../options.ts';
import { nameOfPlace, samePlace, type Enrolment, type Place } from './enrolment.ts';
import { walletPath } from './location.ts';
import { askPassphrase } from './passphrase.ts';
import { readWalletFile, writeWalletFile, type Protection, type WalletFile } from './wallet-file.ts';

const NONCE_LENGTH = 16;

/** One seed, the keys that come from it, and what its holder has agreed to. */
export class Wallet {
  readonly path: string;
  readonly key: SigningKey;
  #file: WalletFile;

  private constructor(path: string, file: WalletFile) {
    this.path = path;
    this.#file = file;
    this.key = signingKeyFromSeed(this.#derive('signing key'));
  }

  static async create(options: WalletOptions, protection?: Protection): Promise<Wallet> {
    const path = walletPath(options);
    const contents = { seed: randomBytes(32).toString('base64url'), enrolments: [] };
    const wallet = new Wallet(path, { contents, protection });
    await wallet.copyTo(path);
    return wallet;
  }

  static async open(options: WalletOptions): Promise<Wallet> {
    const path = walletPath(options);
    return new Wallet(path, await readWalletFile(path, (salt) => askPassphrase(path, salt)));
  }

  get enrolments(): readonly Enrolment[] {
    return this.#file.contents.enrolments;
  }

  get hasPassphrase(): boolean {
    return this.#file.protection !== undefined;
  }

  enrolmentAt(place: Place): Enrolment | undefined {
    return this.enrolments.find((enrolment) => samePlace(enrolment, place));
  }

  folderKey({ platformClass, enrolment }: Pick<Consent, 'platformClass' | 'enrolment'>): Buffer {
    return this.#derive('folder key', platformClass, enrolment);
  }

  /**
   * A pod keeps this id, and tells it to a wallet restored from an old backup. The id is tied to its harness, or one
   * harness could get the key of another's folder by claiming that folder's id.
   */
  newEnrolmentId(place: Place, nonce = randomBytes(NONCE_LENGTH / 2).toString('hex')): string {
    return nonce + this.#derive('enrolment', nameOfPlace(place), nonce).toString('hex', 0, 12);
  }

  madeEnrolmentId(place: Place, id: string): boolean {
    return id === this.newEnrolmentId(place, id.slice(0, NONCE_LENGTH));
  }

  /** Never replaces a file. */
  async copyTo(path: string, protection = this.#file.protection): Promise<void> {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeWalletFile(path, { contents: this.#file.contents, protection }, { replace: false });
  }

  /** Takes up what other commands have written since this one started. */
  async reload(): Promise<void> {
    this.#file = await this.#read();
  }

  /** `change` sees the enrolment as it is on disk now. Returning nothing removes it. */
  async update(place: Place, change: (current: Enrolment | undefined) => Enrolment | undefined): Promise<void> {
    await this.#rewrite(({ contents, protection }) => {
      const changed = change(contents.enrolments.find((enrolment) => samePlace(enrolment, place)));
      const others = contents.enrolments.filter((enrolment) => !samePlace(enrolment, place));
      return { protection, contents: { ...contents, enrolments: changed ? [...others, changed] : others } };
    });
  }

  async protect(protection: Protection | undefined): Promise<void> {
    await this.#rewrite(({ contents }) => ({ contents, protection }));
  }

  async #rewrite(change: (file: WalletFile) => WalletFile): Promise<void> {
    const { default: lockfile } = await import('proper-lockfile');
    // Renaming over a link would leave the file that it points to behind.
    const path = await realpath(this.path);
    const release = await lockfile.lock(path, { retries: { retries: 120, minTimeout: 10, maxTimeout: 250 } });
    try {
      const file = change(await this.#read());
      await writeWalletFile(path, file, { replace: true });
      this.#file = file;
    } finally {
      await release();
    }
  }

  async #read(): Promise<WalletFile> {
    const replaced = new Refusal(`${this.path} was replaced, or its passphrase changed. Run the command again.`);
    const file = await readWalletFile(this.path, (salt) => {
      if (this.#file.protection?.salt !== salt) throw replaced;
      return this.#file.protection;
    });
    if (file.contents.seed !== this.#file.contents.seed) throw replaced;
    return file;
  }

  #derive(...purpose: string[]): Buffer {
    const seed = Buffer.from(this.#file.contents.seed, 'base64url');
    return Buffer.from(hkdfSync('sha256', seed, 'holdfast wallet v1', JSON.stringify(purpose), 32));
  }
}
