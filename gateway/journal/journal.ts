import type { LedgerEvent } from '../api/ledger.ts';
import type { HolderRecord } from '../record/holder-record.ts';
import type { JournalEvent } from './events.ts';
import type { JournalState } from './state.ts';

export type JournalRecord = HolderRecord<JournalState, JournalEvent>;

export interface JournalObserver {
  /** Called when events have been applied, and again once they are durable. */
  changed(events: readonly JournalEvent[]): void;
  failed(error: unknown): void;
}

/** A holder's record, with someone watching it. */
export class Journal {
  readonly record: JournalRecord;
  readonly #observer: JournalObserver;

  constructor(record: JournalRecord, observer: JournalObserver) {
    this.record = record;
    this.#observer = observer;
  }

  get state(): JournalState {
    return this.record.state;
  }

  /** The state has the events as soon as this returns. The promise resolves when the disk has them too. */
  async commit(events: readonly JournalEvent[], ledger: readonly LedgerEvent[] = []): Promise<void> {
    const durable = this.record.commit(events, ledger);
    this.#observer.changed(events);
    await durable;
    if (ledger.length > 0) this.#observer.changed([]);
  }

  /** For events that nothing waits on. */
  note(events: readonly JournalEvent[], ledger: readonly LedgerEvent[] = []): void {
    this.commit(events, ledger).catch((error: unknown) => this.#observer.failed(error));
  }
}
