import { LRUCache } from 'lru-cache';
import { appraise, claimsOf } from './appraise.ts';
import { AttestationError } from './attestation-error.ts';
import type { Collateral, Report } from './collateral.ts';
import { suppliedCollateral } from './supplied-collateral.ts';
import { AMD_URL, amdDownloads, INTEL_URL, intelDownloads, type Download } from './vendor-services.ts';

export interface CollateralSourceOptions {
  amdUrl?: string;
  intelUrl?: string;
  /** Certificates and revocation lists (PEM or DER) and TDX collateral (JSON). With these, nothing is fetched. */
  supplied?: () => Promise<Buffer[]>;
  /** Hears of a failed renewal while older collateral still serves. */
  onError?: (error: AttestationError) => void;
  now?: () => number;
}

export interface HeldCollateral {
  collateral: Collateral;
  /** In epoch ms. */
  expiresAt: number;
}

const RENEW_AFTER_MS = 12 * 3_600_000;
/** AMD answers a repeated request with 429, so even a failure is remembered for a while. */
const RETRY_AFTER_MS = 30_000;
const MAX_MACHINES = 4096;

/** Finds what a vendor signed about the machine behind a report. It returns only collateral that verifies. */
export class CollateralSource {
  readonly #options: CollateralSourceOptions;
  readonly #now: () => number;
  readonly #held = new LRUCache<string, HeldCollateral & { renewAt: number }>({ max: MAX_MACHINES });
  readonly #downloads = new LRUCache<string, { at: number; result: Promise<Collateral> }>({ max: MAX_MACHINES });

  constructor(options: CollateralSourceOptions = {}) {
    this.#options = options;
    this.#now = options.now ?? Date.now;
  }

  async get(report: Report): Promise<HeldCollateral> {
    claimsOf(report);
    const { supplied, amdUrl, intelUrl } = this.#options;
    try {
      if (supplied) return await this.#fromFiles(report, await supplied());
      const downloads =
        report.format === 'snp'
          ? amdDownloads(report.bytes, baseOf(amdUrl || AMD_URL))
          : await intelDownloads(report.bytes, baseOf(intelUrl || INTEL_URL));
      return await Promise.any(downloads.map((download) => this.#fromVendor(report, download)));
    } catch (error) {
      throw refusalOf(error);
    }
  }

  async #fromFiles(report: Report, files: Buffer[]): Promise<HeldCollateral> {
    const outcomes = await Promise.allSettled(
      suppliedCollateral(report, files).map((collateral) => this.#verified(report, collateral)),
    );
    const usable = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
    const [longestLived] = usable.sort((a, b) => b.expiresAt - a.expiresAt);
    if (longestLived) return longestLived;
    throw new AggregateError(outcomes.map((outcome): unknown => outcome.status === 'rejected' && outcome.reason));
  }

  async #fromVendor(report: Report, download: Download): Promise<HeldCollateral> {
    const held = this.#held.get(download.key);
    if (!held || held.expiresAt <= this.#now()) return this.#renew(report, download);
    if (held.renewAt <= this.#now()) {
      // In the background: a vendor's outage must not delay handshakes while what we hold is still good.
      held.renewAt = this.#now() + RETRY_AFTER_MS;
      this.#renew(report, download).catch((error: unknown) => this.#options.onError?.(refusalOf(error)));
    }
    return { collateral: held.collateral, expiresAt: held.expiresAt };
  }

  async #renew(report: Report, { key, start }: Download): Promise<HeldCollateral> {
    const now = this.#now();
    const recent = this.#downloads.get(key);
    const download = recent && now - recent.at < RETRY_AFTER_MS ? recent : { at: now, result: start() };
    this.#downloads.set(key, download);
    const fresh = await this.#verified(report, await download.result);
    const wait = Math.min(RENEW_AFTER_MS, (fresh.expiresAt - now) / 2);
    this.#held.set(key, { ...fresh, renewAt: now + Math.max(wait, RETRY_AFTER_MS) });
    return fresh;
  }

  async #verified(report: Report, collateral: Collateral): Promise<HeldCollateral> {
    return { collateral, expiresAt: (await appraise(report, collateral, this.#now())).expiresAt };
  }
}

function baseOf(url: string): string {
  return url.replace(/\/+$/, '');
}

function refusalOf(error: unknown): AttestationError {
  if (error instanceof AttestationError) return error;
  if (!(error instanceof AggregateError)) {
    return new AttestationError('CollateralUnavailable', 'The collateral cannot be read.', { cause: error });
  }
  // Among several tries, most fail only because they are for another machine.
  const refusals = error.errors.map(refusalOf);
  return (
    refusals.find(({ reason }) => reason === 'TcbTooOld' || reason === 'CollateralExpired') ??
    refusals[0] ??
    new AttestationError('CollateralUnavailable', "No certificate and revocation list fit this machine's report.")
  );
}
