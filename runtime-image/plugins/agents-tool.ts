// Chat's way to see and change agents and skills. The gateway validates, and only the holder's wallet approves.
import type { Context } from '@deepseek-ai/cordis';
import { defineTool } from '@deepseek-ai/dsh-tools';
import * as z from 'zod';
import { agentsOperationSchema } from '../../gateway/api/worker.ts';
import { askGateway } from '../worker/gateway-socket.ts';

export const inject = ['tools'];

const description = `See and change the holder's agents and general skills.
- list: every agent and skill, with its state.
- read (kind, name): its files.
- propose (kind, name, files): create or replace it. Send every file, since one left out is deleted. An agent needs \
agent.md and agent.yaml, and may have .agents/skills/<skill>/SKILL.md; a skill needs SKILL.md. The files are checked \
first. Nothing changes until the holder approves the exact text in their wallet.
- pause (name): pause an agent at once. Only the holder can resume it, in their wallet.
- remove (kind, name): ask the holder to remove it.`;

export function apply(ctx: Context): void {
  const tool = defineTool({
    name: 'agents',
    description,
    parameters: {
      operation: { type: 'string', required: true, enum: ['list', 'read', 'propose', 'pause', 'remove'] },
      kind: { type: 'string', enum: ['agent', 'skill'], description: 'Default: agent.' },
      name: { type: 'string' },
      files: { type: 'object', additionalProperties: true, description: 'The text of each file, by relative path.' },
    },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    async execute(args, { signal }) {
      const operation = agentsOperationSchema.safeParse({ kind: 'agent', paused: true, ...args });
      if (!operation.success) throw new Error(z.prettifyError(operation.error));
      const reply = await askGateway('POST /agents', operation.data, signal);
      if (!reply.ok) throw new Error(reply.problem);
      return typeof reply.result === 'string' ? reply.result : JSON.stringify(reply.result, null, 1);
    },
  });
  ctx.tools.register(tool);
}
