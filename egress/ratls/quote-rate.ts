import { AttestationError } from '../evidence/attestation-error.ts';

const MAX_WAIT_MS = 5000;

/** Allows a second's worth at once, spaces the rest evenly, and refuses what would wait too long. */
export class QuoteRate {
  readonly #spacingMs: number;
  #nextAt = -Infinity;

  constructor(perSecond: number) {
    this.#spacingMs = 1000 / perSecond;
  }

  async turn(): Promise<void> {
    const now = performance.now();
    const at = Math.max(this.#nextAt, now - 1000 + this.#spacingMs);
    if (at - now > MAX_WAIT_MS) throw new AttestationError('AttestationBusy');
    this.#nextAt = at + this.#spacingMs;
    if (at > now) await new Promise((resolve) => setTimeout(resolve, at - now));
  }
}
