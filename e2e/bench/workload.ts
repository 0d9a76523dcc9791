import { randomUUID } from 'node:crypto';
import { waitFor } from '../cluster/wait.ts';
import { script } from '../services/script.ts';
import type { LoggedRequest, Service } from '../services/service.ts';

/** The same three steps for both sides: look for a note, write it, and answer. */
export class Workload {
  readonly prompt: string;
  readonly #model: Service;
  readonly #tag = randomUUID();

  /** The model takes `answerMs` over the third step. */
  constructor(model: Service, answerMs?: number) {
    const file_path = 'state/note.md';
    this.#model = model;
    this.prompt = `${this.#tag} ${script(
      { tool: 'read', args: { file_path } },
      { tool: 'write', args: { file_path, content: 'Written by the benchmark.' } },
      { say: 'Done.', delayMs: answerMs },
    )}`;
  }

  /** The fields of an Agent. Its run is offered the mail server's tools, and each call is judged by a rule. */
  agent(trigger: object): object {
    const policy = { rules: [{ name: 'never-send', tool: 'mail.send', verdict: 'deny' }] };
    return { instructions: 'You keep a note.', prompt: this.prompt, trigger, policy };
  }

  requests(): LoggedRequest[] {
    return this.#model.requests.filter(({ body }) => body.includes(this.#tag));
  }

  firstRequestAt(matches: (request: LoggedRequest) => boolean = () => true): number {
    const request = this.requests().find(matches);
    if (!request) throw new Error('The model saw no request of that run.');
    return request.at;
  }

  /** Waits until the model has been told of this many written notes, which makes sure that the runs did their work. */
  async untilWritten(runs: number, timeoutMs = 120_000): Promise<void> {
    const written = () => this.requests().filter(({ body }) => /(Created|Updated) file/.test(body)).length;
    await waitFor(`${runs} runs to write their note`, () => written() >= runs, { timeoutMs });
  }
}
