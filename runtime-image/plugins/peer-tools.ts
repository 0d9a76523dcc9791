// Shows the model the tools that the gateway lists, and no built-in that policy always denies. The gateway speaks MCP.
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '@deepseek-ai/cordis';
import type { ToolDefinition } from '@deepseek-ai/dsh-tools';
import type { PeerTool, ToolList, ToolResult } from '../../gateway/api/worker.ts';
import { modelOf } from '../worker/assignment.ts';
import { askGateway } from '../worker/gateway-socket.ts';
import { nameForModel } from './tool-names.ts';

export const inject = ['tools', 'systemPrompt', 'assignment'];

/** The model takes text only, so other content is named and left out. */
function textOf({ content = [], structuredContent }: ToolResult): string {
  if (content.length === 0 && structuredContent !== undefined) return JSON.stringify(structuredContent);
  const parts = content.map((block) => {
    const { text, uri } = (block.type === 'resource' ? (block.resource ?? {}) : block) as Record<string, unknown>;
    if (typeof text === 'string') return text;
    return typeof uri === 'string' ? `[${block.type}: ${uri}]` : `[${block.type} left out]`;
  });
  return parts.join('\n');
}

function cut(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).toWellFormed()}\n[${text.length - length} more characters were cut. Ask for less at a time.]`;
}

/** llama.cpp compiles all tools into one grammar, and refuses every request over one pattern that it cannot take. */
function withPatternsInWords<Schema>(schema: Schema): Schema {
  return JSON.parse(JSON.stringify(schema), (_, value: { pattern?: unknown; description?: unknown } | null) => {
    if (typeof value?.pattern !== 'string') return value;
    const { pattern, description, ...rest } = value;
    return {
      ...rest,
      description: `${typeof description === 'string' ? description : ''} Must match ${pattern}`.trim(),
    };
  }) as Schema;
}

function define(tool: PeerTool, maxLength: number): ToolDefinition {
  return {
    name: nameForModel(tool.name),
    description: tool.description ?? '',
    parameters: withPatternsInWords(tool.inputSchema),
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text: text as string }] },
    async execute(args, { signal }) {
      const call = { tool: tool.name, args: args as Record<string, unknown> };
      const result = await askGateway('POST /tools/call', call, signal);
      const text = cut(textOf(result), maxLength);
      if (result.isError) throw new Error(text);
      return text;
    },
  };
}

export function apply(ctx: Context): void {
  let list: ToolList = { tools: [], hidden: [] };
  let registrations: (() => void)[] = [];
  let stale = true;
  let refreshed = Promise.resolve();

  async function refresh(): Promise<void> {
    // Chat carries on with the tools that it knew. Showing a tool grants nothing: each call is still decided.
    const latest = ctx.assignment.run?.tools ?? (await askGateway('GET /tools', undefined).catch(() => list));
    if (isDeepStrictEqual(latest, list)) return;
    list = latest;
    for (const unregister of registrations) unregister();
    // A character for each token is about a quarter of the window. Compaction cannot shrink a single result.
    const maxLength = modelOf(ctx.assignment).contextWindow;
    const definitions = new Map(list.tools.map((tool) => [tool.name, define(tool, maxLength)]));
    registrations = [...definitions.values()].map((definition) => ctx.tools.register(definition));
  }

  ctx.on('session/event', (_session, event) => {
    if (event.type === 'turn/start') stale = true;
  });

  ctx.on('system-prompt/assemble', async (_assembly, context, next) => {
    const listed = list;
    if (stale) refreshed = refresh();
    stale = false;
    await refreshed;
    // dsh gathered the tools before it called us.
    if (list !== listed) return ctx.systemPrompt.assemble(context);

    const assembly = await next();
    const hidden = new Set(list.hidden);
    return {
      ...assembly,
      tools: assembly.tools.filter(({ name }) => !hidden.has(name)),
      sections: assembly.sections.filter(({ name }) => !hidden.has(name.replace(/^tool:/, ''))),
    };
  });
}
