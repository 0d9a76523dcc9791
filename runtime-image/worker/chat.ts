import type { Context } from '@deepseek-ai/cordis';
import type { ModelSettings } from '../../gateway/api/worker.ts';
import { boot, type CompiledTree } from './boot.ts';
import { listenToGateway, tellGateway } from './channel.ts';

export function main(tree: CompiledTree): void {
  // dsh reads the folder as it boots, and the folder is open only once the gateway has spoken.
  const configured = Promise.withResolvers<ModelSettings>();
  const booted = configured.promise.then((model) => start(tree, model));
  let ready = false;

  listenToGateway((message) => {
    switch (message.type) {
      case 'configure':
        return configured.resolve(message.model);
      case 'workspaces':
        void booted.then(async (ctx) => {
          ctx.assignment.runningElsewhere = new Set(message.running);
          await ctx.sidebar.show(message.agents);
          if (!ready) tellGateway({ type: 'ready' });
          ready = true;
        });
        return;
      case 'run':
      case 'cancel':
        throw new Error('runs are for routine workers');
    }
  });
}

async function start(tree: CompiledTree, model: ModelSettings): Promise<Context> {
  const ctx = await boot('chat', tree);
  ctx.assignment.model = model;
  ctx.on('agent/status', () => {
    tellGateway({ type: 'activity', busy: ctx.agents.list().some((agent) => agent.status === 'running') });
  });
  return ctx;
}
