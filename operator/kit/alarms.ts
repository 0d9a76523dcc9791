/** Node's timers overflow at 2^31 ms and ignore steps of the wall clock, so a long wait is slept in pieces. */
const LONGEST_SLEEP_MS = 30_000;

/** At most one wall-clock alarm for each key. Keys that are due together share a timer and ring together. */
export class Alarms {
  readonly #ring: (key: string) => void;
  readonly #timeOf = new Map<string, number>();
  readonly #due = new Map<number, { keys: Set<string>; timer: NodeJS.Timeout }>();

  constructor(ring: (key: string) => void) {
    this.#ring = ring;
  }

  /** The earlier alarm wins: ringing too soon costs one idle reconcile, which sets the next. */
  set(key: string, at: number): void {
    if ((this.#timeOf.get(key) ?? Infinity) <= at) return;
    this.clear(key);
    this.#timeOf.set(key, at);
    const due = this.#due.get(at);
    if (due) due.keys.add(key);
    else this.#sleep(at, new Set([key]));
  }

  clear(key: string): void {
    const at = this.#timeOf.get(key);
    if (at === undefined) return;
    this.#timeOf.delete(key);
    const due = this.#due.get(at);
    if (due?.keys.delete(key) && due.keys.size === 0) {
      clearTimeout(due.timer);
      this.#due.delete(at);
    }
  }

  clearAll(): void {
    for (const key of this.#timeOf.keys()) this.clear(key);
  }

  #sleep(at: number, keys: Set<string>): void {
    const wake = () => {
      if (Date.now() < at) return this.#sleep(at, keys);
      this.#due.delete(at);
      for (const key of keys) {
        this.#timeOf.delete(key);
        this.#ring(key);
      }
    };
    this.#due.set(at, { keys, timer: setTimeout(wake, Math.min(Math.max(at - Date.now(), 0), LONGEST_SLEEP_MS)) });
  }
}
