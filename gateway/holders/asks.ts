import { randomUUID } from 'node:crypto';
import { digestOf } from '../../crds/digest.ts';
import type { Ask, AskSubject } from '../api/ask.ts';
import type { LedgerEvent } from '../api/ledger.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { Journal } from '../journal/journal.ts';

// For each kind, so that a flood of one cannot keep another from the holder.
const MAX_OPEN_ASKS = 100;
const MAX_OPEN_BYTES = 4 * 2 ** 20;

export function askIdOf(subject: AskSubject): string {
  return digestOf(subject).slice(0, 16);
}

/** Everything that waits for the holder. */
export class Asks {
  readonly #journal: Journal;
  readonly #waiting = new Map<string, (approved: boolean) => void>();

  constructor(journal: Journal) {
    this.#journal = journal;
  }

  get open(): readonly Ask[] {
    return this.#journal.state.asks;
  }

  /** Raises it once, in place of any ask that it `replaces`. Undefined when too many are open. */
  raise(subject: AskSubject, replaces?: (other: AskSubject) => boolean, id = askIdOf(subject)): string | undefined {
    if (this.open.some((ask) => ask.id === id)) return id;
    if (replaces) this.withdraw(replaces);
    const alike = [subject, ...this.open.map((ask) => ask.subject).filter(({ kind }) => kind === subject.kind)];
    if (alike.length > MAX_OPEN_ASKS || JSON.stringify(alike).length > MAX_OPEN_BYTES) return undefined;
    const ask = { id, raisedAt: Date.now(), subject };
    this.#journal.note([{ type: 'askRaised', ask }], [entryOf(ask, 'raised')]);
    return id;
  }

  /** For a call in chat: each waits for an answer of its own. */
  async raiseAndWait(subject: AskSubject, signal: AbortSignal): Promise<{ id?: string; approved: boolean }> {
    if (signal.aborted) return { approved: false };
    const id = this.raise(subject, undefined, digestOf([subject, randomUUID()]).slice(0, 16));
    if (id === undefined) return { approved: false };
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const giveUp = () => {
      this.withdraw((_subject, other) => other === id);
      resolve(false);
    };
    this.#waiting.set(id, resolve);
    signal.addEventListener('abort', giveUp);
    const approved = await promise;
    signal.removeEventListener('abort', giveUp);
    this.#waiting.delete(id);
    return { id, approved };
  }

  /** One ask for each tool, however many agents meet it and whatever it says each time. */
  raiseAccess(tool: string, message: string): void {
    if (!this.holdsAccess(tool)) this.raise({ kind: 'access', tool, message });
  }

  holdsAccess(tool: string): boolean {
    const asked = this.open.some(({ subject }) => subject.kind === 'access' && subject.tool === tool);
    return asked || this.#journal.state.accessDenied.includes(tool);
  }

  withdraw(matches: (subject: AskSubject, id: string) => boolean): void {
    for (const ask of this.open.filter(({ subject, id }) => matches(subject, id))) {
      this.#journal.note([{ type: 'askClosed', id: ask.id }], [entryOf(ask, 'withdrawn')]);
    }
  }

  find(id: string): Ask {
    const ask = this.open.find((open) => open.id === id);
    if (!ask) throw new GatewayRefusal('UnknownAsk', 'That ask is not open: it was answered, withdrawn or replaced.');
    return ask;
  }

  /** Closes the ask in the same write as what the answer brings about. */
  async close(id: string, approved: boolean, effects: JournalEvent[], ledger: LedgerEvent[] = []): Promise<void> {
    const entry = entryOf(this.find(id), approved ? 'approved' : 'denied');
    const closed = this.#journal.commit([{ type: 'askClosed', id }, ...effects], [entry, ...ledger]);
    // A call in chat hears even of an answer that could not be written, or it would wait for ever.
    this.#waiting.get(id)?.(
      await closed.then(
        () => approved,
        () => false,
      ),
    );
    await closed;
  }
}

function entryOf({ id, subject }: Ask, action: Extract<LedgerEvent, { kind: 'ask' }>['action']): LedgerEvent {
  const agent =
    subject.kind === 'definition' ? subject.definition.name : 'agent' in subject ? subject.agent : undefined;
  return {
    kind: 'ask',
    ask: id,
    action,
    about: subject.kind,
    agent,
    tool: 'tool' in subject ? subject.tool : undefined,
  };
}
