// Agents as workspaces, and their runs as sessions. dsh knows only of sessions in its own process, so this watches
// the logs that routine workers write and tells the open pages what dsh would have told them.
import type { Context } from '@deepseek-ai/cordis';
import type {} from '@deepseek-ai/dsh-host-apiproxy';
import { SessionId } from '@deepseek-ai/dsh-session';
import type { Workspace } from '@deepseek-ai/dsh-workspace';
import { agentDirectory, inSandbox, sandboxPaths } from '../../gateway/api/folder-layout.ts';
import { withExtraFrames } from './extra-frames.ts';
import type RecentSessions from './recent-sessions.ts';
import type { Listed } from './recent-sessions.ts';

declare module '@deepseek-ai/cordis' {
  interface Context {
    sidebar: { show(agents: string[]): Promise<void> };
  }
}

export const inject = ['apiProxy', 'workspaceRegistry', 'sessionPersistence', 'sessions', 'assignment'];

const followEveryMs = 500;

export function apply(ctx: Context): void {
  const store = ctx.sessionPersistence as RecentSessions;
  const { events, sessions } = ctx.apiProxy;
  const host = withExtraFrames(events.host.bind(events));
  const mux = withExtraFrames(events.mux.bind(events));
  Object.assign(events, { host: host.open, mux: mux.open });

  const announced = new Map<SessionId, Listed>();
  /** For each run in progress, the first event that the pages have not been sent. */
  const followed = new Map<SessionId, number>();
  let agents: string[] = [];
  let updating = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;

  const list = sessions.list.bind(sessions);
  sessions.list = async (request) => {
    const response = await list(request);
    for (const item of response.result.ok ? response.result.value.items : []) {
      const title = announced.get(item.sessionId)?.title;
      if (title) item.projections ??= { asOfSeq: title.seq, values: { title: title.data.title } };
      item.running ||= followed.has(item.sessionId);
    }
    return response;
  };

  async function arrangeWorkspaces(): Promise<Map<string, Workspace>> {
    const registry = ctx.workspaceRegistry;
    const titles = new Map<string, string>([[sandboxPaths.folder, 'Chat']]);
    for (const agent of agents.toSorted()) titles.set(inSandbox(agentDirectory(agent)), agent);

    for (const { id, path } of registry.list()) if (!titles.has(path)) await registry.delete(id);
    const workspaces = new Map<string, Workspace>();
    for (const [path, title] of titles) {
      const workspace = await registry.create(path, title);
      if (workspace.title !== title) await workspace.setTitle(title);
      workspaces.set(path, workspace);
    }
    const ids = [...workspaces.values()].map(({ id }) => id);
    if (registry.list().some(({ id }, index) => id !== ids[index]))
      for (const id of ids) await registry.insertBefore(id);
    return workspaces;
  }

  async function announceSessions(workspaces: Map<string, Workspace>): Promise<void> {
    for (const session of (await store.recent()).reverse()) {
      const { id: sessionId, cwd, origin } = session.header;
      const workspace = workspaces.get(cwd ?? '');
      if (origin === 'subagent' || ctx.sessions.get(sessionId)) continue;
      if (!announced.has(sessionId)) {
        announced.set(sessionId, session);
        host.send({ type: 'host/session-added', sessionId, blank: false, cwd });
        const { title } = session;
        if (title)
          mux.send({ type: 'session/projection', sessionId, key: 'title', value: title.data.title, seq: title.seq });
      }
      if (workspace && !workspace.sessionIds.includes(sessionId)) await workspace.attachSession(sessionId);
    }
  }

  async function followRuns(): Promise<void> {
    const running = new Set([...ctx.assignment.runningElsewhere].map(SessionId));
    for (const sessionId of running) {
      if (followed.has(sessionId) || !announced.has(sessionId)) continue;
      followed.set(sessionId, 0);
      host.send({ type: 'host/session-status', sessionId, running: true });
    }
    for (const [sessionId, next] of followed) {
      const { events } = await store.readFrom(sessionId, next).catch(() => ({ events: [] }));
      for (const event of events) mux.send({ type: 'session/event', sessionId, event });
      followed.set(sessionId, next + events.length);
      if (running.has(sessionId)) continue;
      followed.delete(sessionId);
      host.send({ type: 'host/session-status', sessionId, running: false });
    }
  }

  function update(): Promise<void> {
    updating = updating.then(async () => {
      clearTimeout(timer);
      try {
        await announceSessions(await arrangeWorkspaces());
        await followRuns();
      } catch (error) {
        // An agent's directory can go between the gateway's message and this; the next message puts it right.
        console.error(error);
      }
      if (ctx.assignment.runningElsewhere.size > 0) timer = setTimeout(() => void update(), followEveryMs);
    });
    return updating;
  }

  ctx.provide('sidebar', {
    show(names: string[]) {
      agents = names;
      return update();
    },
  });
}
