import { startupSnapshot } from 'node:v8';
import type { Context } from '@deepseek-ai/cordis';
import { tellGateway, listenToGateway } from './channel.ts';
import { boot, type CompiledTree } from './boot.ts';
import { performRun } from './run.ts';

export async function main(tree: CompiledTree): Promise<void> {
  const ctx = await boot('routine', tree);
  // The image holds this process as it is here, with dsh up and nothing yet known of any holder.
  if (startupSnapshot.isBuildingSnapshot()) startupSnapshot.setDeserializeMainFunction(() => serve(ctx));
  else serve(ctx);
}

function serve(ctx: Context): void {
  const cancellations = new Map<string, AbortController>();
  let agent: string | undefined;
  let previousRun = Promise.resolve();

  listenToGateway((message) => {
    switch (message.type) {
      case 'configure':
        ctx.assignment.model = message.model;
        agent = message.agent;
        return tellGateway({ type: 'ready' });
      case 'run': {
        const { runId } = message;
        const cancellation = new AbortController();
        cancellations.set(runId, cancellation);
        previousRun = previousRun.then(async () => {
          if (agent === undefined) throw new Error('a run arrived before the worker was told its agent');
          const outcome = await performRun(ctx, agent, message, cancellation.signal).catch((error: unknown) => {
            console.error(error);
            return 'Failed' as const;
          });
          cancellations.delete(runId);
          tellGateway({ type: 'ended', runId, outcome });
        });
        return;
      }
      case 'cancel':
        return cancellations.get(message.runId)?.abort();
      case 'workspaces':
        throw new Error('only chat has workspaces');
    }
  });
}
