// dsh's session store, for a folder that routine workers write to as well and that may hold years of runs.
import { createReadStream } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { SessionEvent, SessionHeader, SessionId } from '@deepseek-ai/dsh-session';
import { JsonlSessionPersistence } from '@deepseek-ai/dsh-session-persistence-jsonl';

const shownPerWorkspace = 100;
const headBytes = 4096;
const titleLine = '\n{"type":"session/title"';

export interface Listed {
  header: SessionHeader;
  title: Extract<SessionEvent, { type: 'session/title' }> | undefined;
}

const lineAt = (log: string, start: number): unknown => JSON.parse(log.slice(start, log.indexOf('\n', start)));

export default class RecentSessions extends JsonlSessionPersistence {
  static override inject = ['sessions', 'assignment'];

  // Cordis calls a service through a proxy, which #private fields do not survive.
  private readonly modified = new Map<string, number>();
  private readonly opened = new Map<SessionId, string>();
  private readonly listed = new Map<string, Listed | undefined>();

  /** dsh lists every session for most calls, and gives up on all of them if one is damaged. */
  override async list(): Promise<SessionHeader[]> {
    return (await this.recent()).map(({ header }) => header);
  }

  /** What search indexes. It too gives up on all if one is damaged. */
  override async listSnapshots() {
    const snapshots = [];
    for (const header of await this.list()) {
      const revision = await this.readStoredRevision(header.id);
      if (revision && (await this.opens(header.id, revision))) snapshots.push({ header, revision });
    }
    return snapshots;
  }

  /** Newest first within each directory. */
  async recent(): Promise<Listed[]> {
    const sessions: Listed[] = [];
    for (const directory of await subdirectories(this.config.root)) {
      for (const log of await this.newestLogs(directory)) {
        if (!this.listed.has(log)) this.listed.set(log, await this.describe(log).catch(() => undefined));
        const session = this.listed.get(log);
        if (session) sessions.push(session);
      }
    }
    return sessions;
  }

  /** dsh would take a turn that is still open for a crash, and close it. */
  override inspect(id: SessionId, signal?: AbortSignal) {
    return this.ctx.assignment.runningElsewhere.has(id) ? this.readFrom(id, 0, signal) : super.inspect(id, signal);
  }

  override async prepare(id: SessionId, signal?: AbortSignal) {
    if (this.ctx.assignment.runningElsewhere.has(id))
      throw new Error('This run is still going. Reply when it has ended.');
    return super.prepare(id, signal);
  }

  private async opens(id: SessionId, revision: string): Promise<boolean> {
    if (this.opened.get(id) !== revision && !(await this.inspect(id).catch(() => undefined))) return false;
    this.opened.set(id, revision);
    return true;
  }

  private async newestLogs(directory: string): Promise<string[]> {
    const logs = (await subdirectories(directory)).map((session) => join(session, 'session.jsonl'));
    for (const log of logs.filter((path) => !this.modified.has(path))) {
      const found = await stat(log).catch(() => undefined);
      if (found?.isFile()) this.modified.set(log, found.mtimeMs);
    }
    const timeOf = (log: string) => this.modified.get(log) ?? 0;
    return logs
      .filter((log) => this.modified.has(log))
      .sort((a, b) => timeOf(b) - timeOf(a))
      .slice(0, shownPerWorkspace);
  }

  private async describe(path: string): Promise<Listed | undefined> {
    const head = await text(createReadStream(path, { end: headBytes }));
    const { type, ...header } = lineAt(head, 0) as SessionHeader & { type: string };
    if (type !== 'session' || this.locate(header).path !== path) return undefined;

    // A run is named in its first event. A conversation is named later, and perhaps again.
    // One with a damaged end is still listed, so that opening it says what is wrong.
    const log = head.startsWith(titleLine, head.indexOf('\n')) ? head : await readFile(path, 'utf8').catch(() => '');
    const at = log.lastIndexOf(titleLine);
    return { header, title: at < 0 ? undefined : (lineAt(log, at + 1) as Listed['title']) };
  }
}

/** Retention may remove a directory at any moment. */
async function subdirectories(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return [];
    throw error;
  });
  return entries.filter((entry) => entry.isDirectory()).map((entry) => join(directory, entry.name));
}
