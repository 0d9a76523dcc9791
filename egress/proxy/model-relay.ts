import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import { errors, type Dispatcher } from 'undici';
import { AttestationError } from '../evidence/attestation-error.ts';
import { mebibyte } from './bounded-body.ts';
import type { Completion } from './completion.ts';
import { isObject, parseObject, type JsonObject } from './json.ts';
import type { PeerHealth } from './peer-health.ts';
import type { Scope } from './scope.ts';

const maxStreamBytes = 256 * mebibyte;
const maxMessageBytes = 8 * mebibyte;
const overflowInVllmOrSglang = /context length is only|longer than the model's context length/;
const maxErrorLength = 2000;
const keepAliveMs = 15_000;
const streamHeaders = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' };
const done = 'data: [DONE]\n\n';

/** In the shape that OpenAI clients show. */
export function sendModelError(response: ServerResponse, status: number, code: string, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ error: { message, type: code, code } }));
}

/** Carries one reply from the model to a worker, and meters it exactly once however it ends. */
export class ModelRelay implements Dispatcher.DispatchHandler {
  readonly #response: ServerResponse;
  readonly #scope: Scope;
  readonly #health: PeerHealth;
  readonly #completion: Completion;
  readonly #decoder = new StringDecoder();
  #controller: Dispatcher.DispatchController | undefined;
  #events: EventSourceParser | undefined;
  #keepAlive: NodeJS.Timeout | undefined;
  #status = 0;
  #received = 0;
  /** A stream's events that are yet to be written, or all of any other reply. */
  #text = '';
  #settled = false;

  constructor(response: ServerResponse, scope: Scope, health: PeerHealth, completion: Completion) {
    this.#response = response;
    this.#scope = scope;
    this.#health = health;
    this.#completion = completion;
    response.on('close', this.#cancel);
    scope.signal.addEventListener('abort', this.#cancel);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.#settled) return controller.abort(new errors.RequestAbortedError());
    this.#controller = controller;
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#status = status;
    this.#health.answered(status);
    if (headers['retry-after']) this.#response.setHeader('retry-after', headers['retry-after']);
    if (status !== 200 || !String(headers['content-type']).startsWith('text/event-stream')) return;
    this.#events = createParser({
      maxBufferSize: maxMessageBytes,
      onEvent: ({ data }) => this.#onEvent(data),
      onError: ({ type }) => type === 'max-buffer-size-exceeded' && this.#tooLarge(),
    });
    // A model can think in silence for longer than the worker's own client waits.
    this.#keepAlive = setInterval(() => this.#write(': keep-alive\n\n'), keepAliveMs);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#received += chunk.length;
    if (this.#received > (this.#events ? maxStreamBytes : maxMessageBytes)) return this.#tooLarge();
    if (this.#settled) return;
    const text = this.#decoder.write(chunk);
    if (!this.#events) return void (this.#text += text);
    this.#events.feed(text);
    if (this.#settled || this.#text === '') return;
    const hasRoom = this.#write(this.#text);
    this.#text = '';
    if (hasRoom) return;
    controller.pause();
    this.#response.once('drain', () => controller.resume());
  }

  onResponseEnd(): void {
    if (!this.#events) return this.#endWhole();
    // Some servers leave out the last blank line, or the end marker.
    if (!this.#settled) this.#events.feed('\n\n');
    if (this.#completion.finished) this.#endStream();
    else this.#fail(502, 'stream_cut', 'The model stopped in the middle of its reply.');
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    if (this.#settled) return;
    this.#health.failed();
    if (error instanceof errors.HeadersTimeoutError || error instanceof errors.BodyTimeoutError) {
      return this.#fail(504, 'model_silent', 'The model stayed silent for too long.');
    }
    const why = error instanceof AttestationError ? error.reason : 'PeerUnavailable';
    this.#fail(502, 'model_unavailable', `The model is unavailable (${why}).`);
  }

  #onEvent(data: string): void {
    if (this.#settled || data === '') return;
    if (data === '[DONE]') return this.#endStream();
    const chunk = parseObject(data);
    // vLLM reports a late failure inside a 200 stream, which dsh would take for a finished reply.
    if (!chunk || chunk.error) return this.#refused(chunk);
    const rewrite = this.#completion.mend(chunk) || data.includes('\n');
    this.#text += `data: ${rewrite ? JSON.stringify(chunk) : data}\n\n`;
  }

  #write(text: string): boolean {
    if (!this.#response.headersSent) this.#response.writeHead(200, streamHeaders);
    return this.#response.write(text);
  }

  /** The upstream is left to finish by itself: cutting it would cost its attested connection. */
  #endStream(): void {
    if (!this.#settle()) return;
    if (!this.#response.headersSent) this.#response.writeHead(200, streamHeaders);
    this.#response.end(this.#text + done);
  }

  #endWhole(): void {
    const reply = parseObject(this.#text);
    if (this.#status !== 200 || !reply || reply.error) return this.#refused(reply);
    const changed = this.#completion.mend(reply);
    if (!this.#settle()) return;
    this.#response.setHeader('content-type', 'application/json');
    this.#response.end(changed ? JSON.stringify(reply) : this.#text);
  }

  #refused(reply: JsonObject | undefined): void {
    const error = isObject(reply?.error) ? reply.error : { message: reply?.error ?? reply?.message, code: undefined };
    const status = [this.#status, error.code].find(isErrorStatus) ?? 502;
    const message = typeof error.message === 'string' ? error.message : 'The reply of the model was unreadable.';
    // dsh decides from the wording whether to compact its context and try again, and does not know these two servers'.
    const otherwise = overflowInVllmOrSglang.test(message) ? 'context_length_exceeded' : 'model_error';
    const code = typeof error.code === 'string' ? error.code.slice(0, 100) : otherwise;
    if (status === 402 && !this.#settled) this.#scope.onPaymentRequired();
    this.#fail(status, code, this.#scope.redact(message).slice(0, maxErrorLength));
  }

  #tooLarge(): void {
    this.#fail(502, 'reply_too_large', 'The reply of the model is too large.');
    this.#controller?.abort(new errors.ResponseExceededMaxSizeError());
  }

  readonly #cancel = (): void => this.#fail(503, 'cancelled', 'The request was cancelled.');

  #fail(status: number, code: string, message: string): void {
    if (!this.#settle()) return;
    // Only a broken connection tells the worker that a started stream is void and worth another try.
    if (this.#response.headersSent) this.#response.destroy();
    else sendModelError(this.#response, status, code, message);
    this.#controller?.abort(new errors.RequestAbortedError());
  }

  /** True the first time. Meters before the worker sees the end, so that its next request meets the new count. */
  #settle(): boolean {
    if (this.#settled) return false;
    this.#settled = true;
    clearInterval(this.#keepAlive);
    this.#scope.signal.removeEventListener('abort', this.#cancel);
    if (this.#controller && this.#status < 300) this.#scope.meter(this.#completion.tokens);
    return true;
  }
}

function isErrorStatus(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 400 && (value as number) < 600;
}
