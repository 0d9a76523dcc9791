import type { Context } from '@deepseek-ai/cordis';
import type {} from '@deepseek-ai/dsh-agent';
import { createUserMessage } from '@deepseek-ai/dsh-llm';
import { SessionId } from '@deepseek-ai/dsh-session';
import type {} from '@deepseek-ai/dsh-session-title';
import { agentDirectory, inSandbox } from '../../gateway/api/folder-layout.ts';
import type { RunMessage, RunOutcome } from '../../gateway/api/worker.ts';
import { modelSelection } from '../composition/model-route.ts';

/** One run is one session with one turn. It resolves once the session's log is on disk. */
export async function performRun(
  ctx: Context,
  agentName: string,
  run: RunMessage,
  cancelled: AbortSignal,
): Promise<RunOutcome> {
  ctx.assignment.run = { ...run, startedAt: new Date() };
  const handle = await ctx.agents.create({
    sessionId: SessionId(run.runId),
    meta: { cwd: inSandbox(agentDirectory(agentName)) },
    agentOptions: modelSelection,
  });
  const { agent } = handle;
  try {
    if (cancelled.aborted) return 'Cancelled';
    cancelled.addEventListener('abort', () => agent.cancel({ kind: 'user' }));
    agent.session.append('session/title', { title: run.title, messageSeqs: [], source: { kind: 'user' } });
    agent.followup(createUserMessage({ content: [{ type: 'text', text: run.prompt }], source: { kind: 'user' } }));
    await agent.whenIdle();
    await ctx.sessions.flush(agent.session);

    const end = agent.session.events.findLast((event) => event.type === 'turn/end');
    if (end?.data.reason.kind === 'completed') return 'Succeeded';
    return cancelled.aborted ? 'Cancelled' : 'Failed';
  } finally {
    await handle.dispose();
  }
}
