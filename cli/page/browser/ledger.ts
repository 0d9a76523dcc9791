import type { LedgerView } from '../page-state.ts';
import { call } from './commands.ts';
import { byId, element, pill, syncList } from './dom.ts';
import { exactTime } from './times.ts';

type Entry = LedgerView['entries'][number];

/** Read only while it is on show, and again when the head moves. */
export class Ledger {
  readonly #search = byId('ledger-search') as HTMLInputElement;
  readonly #kind = byId('ledger-kind') as HTMLSelectElement;
  #view: LedgerView | undefined;
  #wanted = -1;
  #loading = false;

  constructor() {
    for (const control of [this.#search, this.#kind]) control.addEventListener('input', () => this.#draw());
    this.#draw();
  }

  async show(head: number): Promise<void> {
    if (head === this.#wanted) return;
    this.#wanted = head;
    if (this.#loading) return;
    this.#loading = true;
    try {
      for (let loaded = -1; loaded !== this.#wanted;) {
        loaded = this.#wanted;
        this.#view = await call<LedgerView>('ledger');
      }
    } catch (error) {
      this.#view = { entries: [], problems: [(error as Error).message] };
      this.#wanted = -1;
    }
    this.#loading = false;
    this.#draw();
  }

  #draw(): void {
    const { entries = [], problems = [] } = this.#view ?? {};
    const words = this.#search.value.toLowerCase();
    const shown = entries.filter(
      ({ kind, text, detail }) =>
        [kind, ''].includes(this.#kind.value) && `${text} ${detail}`.toLowerCase().includes(words),
    );
    const closing = this.#view
      ? `${shown.length} of the newest ${entries.length} entries. "holdfast ledger" reads the rest.`
      : 'Reading the ledger…';
    const items = [
      ...problems.map((problem) => ({ key: problem, draw: () => element('p', { class: 'notice bad' }, problem) })),
      ...shown.map((entry) => ({ key: `${entry.seq} ${entry.at}`, draw: () => row(entry) })),
      { key: closing, draw: () => element('p', { class: 'empty' }, closing) },
    ];
    syncList(
      byId('ledger-entries'),
      items,
      ({ key }) => key,
      ({ draw }) => draw(),
    );
  }
}

function row({ seq, at, kind, text, refused, detail }: Entry): HTMLElement {
  return element(
    'details',
    { class: 'entry' },
    element(
      'summary',
      {},
      element('span', { class: 'muted' }, String(seq)),
      element('span', { class: 'muted' }, exactTime(at)),
      pill(kind, refused ? 'bad' : 'plain'),
      element('span', {}, text),
    ),
    element('pre', {}, detail),
  );
}
