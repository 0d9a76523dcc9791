import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Cursor } from '../api/control.ts';

export interface Subject {
  holder: string;
  agent?: string;
}

const MAX_SUBJECTS = 100_000;

/** Remembers what changed and when, not how: a reader fetches the present state of each subject. */
export class ChangeLog {
  readonly boot = randomUUID();
  readonly #subjects = new Map<string, Subject & { revision: number }>();
  readonly #signal = new EventEmitter().setMaxListeners(0);
  #revision = 0;
  #forgottenUpTo = 0;

  get cursor(): Cursor {
    return { boot: this.boot, revision: this.#revision };
  }

  /** Without a holder, the pod's own state changed. */
  mark(holder?: string, agent?: string): void {
    const revision = ++this.#revision;
    if (this.#subjects.size >= MAX_SUBJECTS) {
      this.#subjects.clear();
      this.#forgottenUpTo = revision;
    }
    if (holder) {
      this.#subjects.set(holder, { holder, revision });
      if (agent) this.#subjects.set(`${holder}/${agent}`, { holder, agent, revision });
      this.#signal.emit(holder);
    }
    this.#signal.emit('any');
  }

  /** Undefined when the cursor is too old, or from another boot. */
  since(cursor: Cursor | undefined): Subject[] | undefined {
    if (cursor?.boot !== this.boot || cursor.revision < this.#forgottenUpTo) return undefined;
    return this.#subjects
      .values()
      .filter(({ revision }) => revision > cursor.revision)
      .toArray();
  }

  revisionOf(holder: string): string {
    return `${this.boot}/${this.#subjects.get(holder)?.revision ?? this.#forgottenUpTo}`;
  }

  /** Resolves at the next change, of one holder if named, or when the wait is over. */
  async next(waitSeconds: number, gone: AbortSignal, holder = 'any'): Promise<void> {
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), waitSeconds * 1000);
    await once(this.#signal, holder, { signal: AbortSignal.any([gone, over.signal]) }).catch(() => undefined);
    clearTimeout(timer);
  }
}
