import type { Logger } from 'pino';
import type { PodEvent } from '../api/control.ts';

const KEPT_EVENTS = 500;
const DETAIL_LENGTH = 64;
const FRAME = /(?<=^ {4})at .*:\d+:\d+\)?$/gm;

/** What the pod may say about itself: codes and keys, never a message, since any message may quote a holder. */
export class EventRing {
  readonly #events: PodEvent[] = [];
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  add(code: string, holder?: string, detail?: string): void {
    this.#keep({ at: Date.now(), code, holder, detail: detail?.slice(0, DETAIL_LENGTH) });
    this.#log.info({ holder, detail }, code);
  }

  fault(code: string, error: unknown, holder?: string): void {
    const { name = 'Error', message = '', stack = '' } = error instanceof Error ? error : {};
    const errno =
      error instanceof Error && 'code' in error && /^[A-Z_]{1,40}$/.test(String(error.code))
        ? ` ${String(error.code)}`
        : '';
    const detail = `${name}${errno}`.slice(0, DETAIL_LENGTH);
    // Both cuts are needed: a message may hold lines that look like frames, and may have been changed since.
    const afterMessage = stack.includes(message) ? stack.slice(stack.indexOf(message) + message.length) : '';
    const frames = message && afterMessage.startsWith('\n') ? afterMessage.match(FRAME)?.join('\n') : undefined;
    this.#keep({ at: Date.now(), code, holder, detail });
    this.#log.error({ holder, detail, frames }, code);
  }

  list(): PodEvent[] {
    return [...this.#events];
  }

  #keep(event: PodEvent): void {
    if (this.#events.push(event) > KEPT_EVENTS) this.#events.shift();
  }
}
