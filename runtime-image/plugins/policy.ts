// Every call of a built-in tool, by any agent or subagent in the process, needs the gateway's permission.
import { relative } from 'node:path';
import type { Context } from '@deepseek-ai/cordis';
import type {} from '@deepseek-ai/dsh-fs';
import type { ToolExecution } from '@deepseek-ai/dsh-tools';
import { sandboxPaths } from '../../gateway/api/folder-layout.ts';
import { askGateway } from '../worker/gateway-socket.ts';
import { fenceRefusal, fileTools, isWithin } from './file-fence.ts';
import { isPeerTool } from './tool-names.ts';

export const inject = ['tools', 'fs', 'assignment'];

export function apply(ctx: Context): void {
  async function refusalOf({ name, arguments: given, agent, signal }: ToolExecution): Promise<string | undefined> {
    if (typeof given !== 'object' || given === null || Array.isArray(given)) return 'Arguments must be a JSON object.';
    // The gateway decides a peer's tool when the call reaches it. Asking here too would spend a one-time approval.
    if (isPeerTool(name)) return undefined;
    if (!ctx.tools.get(name, agent)) return `There is no tool named ${JSON.stringify(name)}.`;

    const args: Record<string, unknown> = { ...given };
    const fileTool = fileTools.get(name);
    if (fileTool) {
      const named = args[fileTool.argument] ?? '.';
      if (typeof named !== 'string') return `${fileTool.argument} must be a string.`;
      const cwd = agent?.session.header.cwd ?? sandboxPaths.folder;
      const path = ctx.fs.processPath(await ctx.fs.resolve(named, { cwd }));
      const refusal = fenceRefusal(ctx.assignment.kind, cwd, fileTool.access, path);
      if (refusal !== undefined) return refusal;
      // A file has one spelling, so that "./", ".." or a link cannot carry a call around a rule.
      args[fileTool.argument] = isWithin(cwd, path) ? relative(cwd, path) || '.' : path;
    }

    const permission = await askGateway('POST /policy/check', { tool: name, args }, signal);
    return permission.allow === true ? undefined : (permission.reason ?? 'The gateway did not allow this call.');
  }

  ctx.on('tools/pre-execute', async (call, next) => {
    const reason = await refusalOf(call).catch(
      (error: Error) => `This call was denied because it could not be checked: ${error.message}.`,
    );
    return reason === undefined ? next() : { kind: 'deny', reason };
  });
}
