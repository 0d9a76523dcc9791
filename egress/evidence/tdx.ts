import { once } from 'node:events';
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import * as z from 'zod';
import { AttestationError } from './attestation-error.ts';
import type { Appraisal } from './claims.ts';
import type { TdxCollateral } from './collateral.ts';
import { parseTdxQuote } from './tdx-quote.ts';
import type { TdxAnswer, TdxQuestion } from './tdx.thread.ts';
import { x509 } from './x509.ts';

const MAX_WAITING = 128;
const TIMEOUT_MS = 20_000;

const documentSchema = z.object({ nextUpdate: z.iso.datetime(), tcbEvaluationDataNumber: z.int() });

/** Checks TDX quotes against Intel's root, on a thread: each takes long enough to stall every stream. */
export class TdxVerifier {
  readonly #inTurn = pLimit(1);
  #thread?: Worker;

  async verify(quote: Buffer, collateral: TdxCollateral, at: number): Promise<Appraisal> {
    const claims = parseTdxQuote(quote);
    const { expiresAt, evaluationDataNumber } = readCollateral(collateral);
    if (at > expiresAt) {
      throw new AttestationError(
        'CollateralExpired',
        `The collateral expired at ${new Date(expiresAt).toISOString()}.`,
      );
    }
    if (this.#inTurn.pendingCount >= MAX_WAITING) throw new AttestationError('AttestationBusy');
    const answer = await this.#inTurn(() => this.#ask({ quote, collateral, at }));
    if ('error' in answer) {
      throw new AttestationError('EvidenceInvalid', `The TDX quote does not verify: ${answer.error.slice(0, 200)}.`);
    }
    // The library returns normally for firmware with known flaws.
    if (answer.status !== 'UpToDate') {
      const advisories = answer.advisories.length > 0 ? ` See ${answer.advisories.join(', ')}.` : '';
      throw new AttestationError('TcbTooOld', `Intel rates the TCB ${answer.status}, not UpToDate.${advisories}`);
    }
    return { claims, platform: 'tdx', tcb: { kind: 'tdx', evaluationDataNumber }, expiresAt };
  }

  async #ask(question: TdxQuestion): Promise<TdxAnswer> {
    const thread = (this.#thread ??= new Worker(new URL(`tdx.thread${extname(import.meta.url)}`, import.meta.url)));
    try {
      thread.ref();
      thread.postMessage(question);
      const [answer] = (await once(thread, 'message', { signal: AbortSignal.timeout(TIMEOUT_MS) })) as [TdxAnswer];
      thread.unref();
      return answer;
    } catch (cause) {
      // A late answer must never be taken for the next quote's.
      this.#thread = undefined;
      await thread.terminate();
      throw new AttestationError('EvidenceInvalid', 'The TDX quote could not be checked.', { cause });
    }
  }
}

/** Unverified until the library has checked the signatures over these same texts. */
function readCollateral(collateral: TdxCollateral): { expiresAt: number; evaluationDataNumber: number } {
  try {
    const documents = [collateral.tcb_info, collateral.qe_identity].map((text) =>
      documentSchema.parse(JSON.parse(text)),
    );
    const lists = [collateral.root_ca_crl, collateral.pck_crl].map(
      (hex) => new x509.X509Crl(new Uint8Array(Buffer.from(hex, 'hex'))),
    );
    return {
      expiresAt: Math.min(...[...documents, ...lists].map(({ nextUpdate }) => new Date(nextUpdate ?? 0).getTime())),
      evaluationDataNumber: Math.min(...documents.map((document) => document.tcbEvaluationDataNumber)),
    };
  } catch (cause) {
    throw new AttestationError('EvidenceInvalid', 'The TDX collateral cannot be read.', { cause });
  }
}
