import * as z from 'zod';

const textSchema = z.union([
  z.string(),
  z.array(z.object({ text: z.string().default('') })).transform((parts) => parts.map(({ text }) => text).join('')),
]);

const messageSchema = z.object({
  role: z.string(),
  content: textSchema.nullish().transform((text) => text ?? ''),
  tool_calls: z.array(z.object({ id: z.string(), function: z.object({ name: z.string() }) })).optional(),
  tool_call_id: z.string().optional(),
});

export const requestSchema = z.object({
  stream: z.boolean().optional(),
  messages: z.array(messageSchema),
  tools: z.array(z.object({ function: z.object({ name: z.string() }) })).default([]),
});

export interface Call {
  /** As the model sees it, or `<server>.<call>`. */
  tool: string;
  args?: Record<string, unknown>;
}

/** One reply of the model. */
export interface Move {
  say?: string;
  calls?: Call[];
  delayMs?: number;
}

/** The turn in progress, which is all that the scripted model knows: it keeps no state between requests. */
export interface Turn {
  system: string;
  /** What the user said, without dsh's reminders. */
  prompt: string;
  skills: string[];
  tools: string[];
  /** Replies made so far. */
  step: number;
  results: { tool: string; text: string }[];
  runId: string;
}

export function turnOf({ messages, tools }: z.output<typeof requestSchema>): Turn {
  const turn = messages.slice(messages.findLastIndex((one) => one.role === 'assistant' && !one.tool_calls) + 1);
  const texts = (among: typeof messages, role: string) =>
    among.flatMap((one) => (one.role === role ? one.content : []));
  const everything = [...texts(messages, 'system'), ...texts(messages, 'user')].join('\n');
  const catalogue = /<available_skills>(.*?)<\/available_skills>/s.exec(everything)?.[1] ?? '';
  const called = new Map(turn.flatMap((one) => one.tool_calls ?? []).map((call) => [call.id, call.function.name]));
  return {
    system: texts(messages, 'system').join('\n'),
    prompt: texts(turn, 'user')
      .filter((text) => !text.startsWith('<system-reminder>'))
      .join('\n'),
    skills: [...catalogue.matchAll(/^- `?([a-z0-9-]+)/gm)].map((match) => String(match[1])),
    tools: tools.map((tool) => tool.function.name),
    step: texts(turn, 'assistant').length,
    results: turn
      .filter((one) => one.role === 'tool')
      .map((one) => ({ tool: called.get(one.tool_call_id ?? '') ?? '', text: one.content })),
    runId: /This is run ([\w-]+)/.exec(everything)?.[1] ?? new Date().toISOString().replaceAll(':', '-'),
  };
}
