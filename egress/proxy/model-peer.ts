import { hash, randomBytes } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Pool } from 'undici';
import { holderHeader, maxRequestBytes, modelSilence, readyPath } from '../front/protocol.ts';
import { readBounded } from './bounded-body.ts';
import { Completion } from './completion.ts';
import { ModelRelay, sendModelError } from './model-relay.ts';
import { modelRequest, type ModelSettings } from './model-request.ts';
import type { PeerHealth } from './peer-health.ts';
import type { Scope } from './scope.ts';

const maxRequestsPerHolder = 64;

export interface ModelPeerOptions {
  url: URL;
  settings: ModelSettings;
  health: PeerHealth;
  /** Hands out only connections on which the model has proved a pinned identity. */
  pool: Pool;
}

export class ModelPeer {
  readonly #options: ModelPeerOptions;
  readonly #path: string;
  readonly #saltSecret = randomBytes(32).toString('hex');
  readonly #inFlight = new Map<string, number>();

  constructor(options: ModelPeerOptions) {
    this.#options = options;
    this.#path = `${options.url.pathname.replace(/\/$/, '')}/chat/completions`;
  }

  get health(): PeerHealth {
    return this.#options.health;
  }

  async serve(scope: Scope, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!this.#admit(scope.holder, response)) {
      return sendModelError(response, 429, 'busy', `At most ${maxRequestsPerHolder} model requests may run at once.`);
    }
    const body = await readBounded(request, maxRequestBytes).catch(() => undefined);
    if (response.destroyed) return;
    if (!body) return sendModelError(response, 413, 'too_large', 'A model request may hold 16 MiB.');
    if (scope.signal.aborted) return sendModelError(response, 403, 'stopped', 'This run has been stopped.');
    // dsh takes this wording as final. A 402 would mean something else: that the holder has not paid.
    if (!scope.mayCallModel()) {
      return sendModelError(response, 429, 'insufficient_quota', 'Token quota exceeded. It resets at 00:00 UTC.');
    }

    const { settings, pool, health } = this.#options;
    const outgoing = modelRequest(
      body.toString(),
      settings,
      hash('sha256', this.#saltSecret + scope.holder, 'base64url'),
    );
    if ('refusal' in outgoing) return sendModelError(response, 400, 'invalid_request', outgoing.refusal);
    pool.dispatch(
      {
        method: 'POST',
        path: this.#path,
        // None of the worker's headers go on: dsh's name the user and the session.
        headers: ['content-type', 'application/json', holderHeader, scope.holder],
        body: Buffer.from(outgoing.body),
        headersTimeout: modelSilence.beforeReplyMs,
        bodyTimeout: modelSilence.withinReplyMs,
      },
      new ModelRelay(response, scope, health, new Completion(outgoing.body.length)),
    );
  }

  async probe(signal: AbortSignal): Promise<boolean> {
    const { statusCode, body } = await this.#options.pool.request({ method: 'GET', path: readyPath, signal });
    await body.dump();
    return statusCode === 200;
  }

  close(): Promise<void> {
    return this.#options.pool.destroy();
  }

  #admit(holder: string, response: ServerResponse): boolean {
    const running = this.#inFlight.get(holder) ?? 0;
    if (running >= maxRequestsPerHolder) return false;
    this.#inFlight.set(holder, running + 1);
    response.on('close', () => {
      const left = (this.#inFlight.get(holder) ?? 1) - 1;
      if (left > 0) this.#inFlight.set(holder, left);
      else this.#inFlight.delete(holder);
    });
    return true;
  }
}
