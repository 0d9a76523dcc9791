import type { Candidate } from '../../egress/identity/attested.ts';
import { refusalOfRuntime, type Grant } from '../api/consent.ts';
import { openGrant, type OpenGrant } from '../holders/open-grant.ts';

const MAX_COPIES = 20_000;

/** The consents that this pod holds for its siblings, in memory only. */
export class Copies {
  readonly #self: Candidate;
  readonly #held = new Map<string, OpenGrant>();

  constructor(self: Candidate) {
    this.#self = self;
  }

  all(): OpenGrant[] {
    return [...this.#held.values()];
  }

  get size(): number {
    return this.#held.size;
  }

  /** Resolves with the holder, or with nothing if the consent does not allow both pods. */
  async keep(grant: Grant, sender: Candidate, mayAdd: boolean): Promise<string | undefined> {
    const opened = await openGrant(grant, this.#self, sender).catch(() => undefined);
    if (!opened) return undefined;
    const known = this.#held.get(opened.holder);
    const wanted = known ? known.consent.issuedAt <= opened.consent.issuedAt : mayAdd && this.#held.size < MAX_COPIES;
    if (!wanted) return undefined;
    this.#held.set(opened.holder, opened);
    return opened.holder;
  }

  give(holders: readonly string[], caller: Candidate): Grant[] {
    return this.#allowing(holders, caller).map(({ grant }) => grant);
  }

  drop(holders: readonly string[], caller: Candidate): void {
    for (const { holder } of this.#allowing(holders, caller)) this.#held.delete(holder);
  }

  dropExpired(): void {
    for (const [holder, { consent }] of this.#held) if (consent.expiresAt <= Date.now()) this.#held.delete(holder);
  }

  #allowing(holders: readonly string[], caller: Candidate): OpenGrant[] {
    this.dropExpired();
    return holders
      .flatMap((holder) => this.#held.get(holder) ?? [])
      .filter(({ consent }) => !refusalOfRuntime(consent, caller));
  }
}
