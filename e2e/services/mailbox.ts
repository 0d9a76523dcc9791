import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import PostalMime from 'postal-mime';
import * as z from 'zod';

const maxChanges = 100;

const line = z.string().regex(/^[^\r\n]*$/, 'must be one line');
export const letterSchema = z.object({
  from: line.default('sender@example.com'),
  to: line.default('holder@example.com'),
  subject: line,
  body: z.string().default(''),
});
export type Letter = z.input<typeof letterSchema>;

export interface Mail {
  id: string;
  from: string;
  subject: string;
  date: string;
  body: string;
}

/** A folder of `.eml` files, shared by every holder. The order of arrival is kept in it, so cursors outlive restarts. */
export class Mailbox {
  readonly #folder: string;
  readonly #journal: string;
  readonly #arrivals: string[];
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #watcher: fs.FSWatcher;

  constructor(folder: string) {
    this.#folder = folder;
    this.#journal = join(folder, '.arrivals');
    fs.mkdirSync(join(folder, 'outbox'), { recursive: true });
    this.#arrivals = fs.readFileSync(this.#journal, { encoding: 'utf8', flag: 'a+' }).split('\n').filter(Boolean);
    this.#watcher = fs.watch(folder, (_event, name) => name?.endsWith('.eml') && this.#scan());
    this.#scan();
  }

  /** Oldest first. */
  ids(): string[] {
    return this.#arrivals.filter((id) => fs.existsSync(this.#pathOf(id)));
  }

  async read(id: string): Promise<Mail> {
    if (!this.#arrivals.includes(id)) throw new Error(`There is no mail with the id ${id}.`);
    const { from, subject = '', date = '', text = '' } = await PostalMime.parse(fs.readFileSync(this.#pathOf(id)));
    return { id, from: from?.address ?? '', subject, date, body: text };
  }

  /** Without a cursor it answers from now. */
  async changes(since: string | undefined, waitMs: number, signal: AbortSignal) {
    // A cursor from beyond the end belongs to an earlier mailbox.
    const start = Math.min(Number(since ?? Infinity), this.#arrivals.length);
    if (start === this.#arrivals.length && waitMs > 0) {
      const over = new AbortController();
      const timer = setTimeout(() => over.abort(), waitMs);
      await once(this.#events, 'arrived', { signal: AbortSignal.any([signal, over.signal]) }).catch(() => undefined);
      clearTimeout(timer);
    }
    const changes = this.#arrivals.slice(start, start + maxChanges).map((id) => ({ id, kind: 'arrived' }));
    return { changes, cursor: String(start + changes.length) };
  }

  /** Takes a letter, or the text of an `.eml` file, and gives its id. */
  deliver(mail: Letter | string): string {
    const id = randomUUID();
    fs.writeFileSync(this.#pathOf(id), typeof mail === 'string' ? mail : compose(mail));
    this.#scan();
    return id;
  }

  send(letter: Letter): string {
    const id = `${Date.now()}-${randomUUID()}`;
    fs.writeFileSync(this.#pathOf(join('outbox', id)), compose(letter));
    return id;
  }

  /** The text of everything sent. */
  outbox(): string[] {
    const outbox = join(this.#folder, 'outbox');
    return fs.readdirSync(outbox).map((name) => fs.readFileSync(join(outbox, name), 'utf8'));
  }

  close(): void {
    this.#watcher.close();
  }

  #scan(): void {
    const known = new Set(this.#arrivals);
    const ids = fs.readdirSync(this.#folder).flatMap((name) => /^(.+)\.eml$/.exec(name)?.[1] ?? []);
    const arrived = ids.filter((id) => !known.has(id)).sort();
    if (arrived.length === 0) return;
    fs.appendFileSync(this.#journal, `${arrived.join('\n')}\n`);
    this.#arrivals.push(...arrived);
    this.#events.emit('arrived');
  }

  #pathOf(id: string): string {
    return join(this.#folder, `${id}.eml`);
  }
}

function compose(letter: Letter): string {
  const { from, to, subject, body } = letterSchema.parse(letter);
  const headers = [`From: ${from}`, `To: ${to}`, `Subject: ${subject}`, `Date: ${new Date().toUTCString()}`];
  return [...headers, 'Content-Type: text/plain; charset=utf-8', '', body].join('\r\n');
}
