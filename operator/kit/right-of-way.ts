import { setTimeout as sleep } from 'node:timers/promises';

/** Urgent work that never lets up must not starve the rest. */
const LONGEST_WAIT_MS = 500;

/** Lets work that can wait stand aside for work that cannot. */
export class RightOfWay {
  readonly #urgent = new Set<Promise<unknown>>();

  take(work: Promise<unknown>): void {
    const ended: Promise<unknown> = work.catch(() => undefined).then(() => this.#urgent.delete(ended));
    this.#urgent.add(ended);
  }

  turn(): Promise<unknown> | undefined {
    return this.#urgent.size === 0 ? undefined : Promise.race([Promise.all(this.#urgent), sleep(LONGEST_WAIT_MS)]);
  }
}
