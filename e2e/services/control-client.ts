import type { Letter } from './mailbox.ts';
import type { Fault, LoggedRequest } from './service.ts';

/** The control port of a service that runs elsewhere, such as in a pod. */
export class ServiceControl {
  readonly #origin: string;

  constructor(origin: string) {
    this.#origin = origin;
  }

  requests(afterSeq = 0): Promise<LoggedRequest[]> {
    return this.#ask('GET', `/requests?after=${afterSeq}`);
  }

  inject(fault: Fault): Promise<unknown> {
    return this.#ask('POST', '/faults', JSON.stringify(fault));
  }

  clearFaults(holder = ''): Promise<unknown> {
    return this.#ask('DELETE', `/faults?holder=${holder}`);
  }

  /** Resolves when the service is back. */
  restart(downMs = 0): Promise<unknown> {
    return this.#ask('POST', `/restart?downMs=${downMs}`);
  }

  /** A letter, or the text of an `.eml` file. */
  deliver(mail: Letter | string): Promise<{ id: string }> {
    return this.#ask('POST', '/mail', typeof mail === 'string' ? mail : JSON.stringify(mail));
  }

  outbox(): Promise<string[]> {
    return this.#ask('GET', '/outbox');
  }

  async #ask<Reply>(method: string, path: string, body?: string): Promise<Reply> {
    const response = await fetch(this.#origin + path, { method, body });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return (await response.json()) as Reply;
  }
}
