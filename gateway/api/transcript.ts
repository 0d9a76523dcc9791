// Reads a run's log. The worker wrote it, so nothing about it is assumed, and all its text is still to be made safe.
import * as z from 'zod';

export type TranscriptEntry = { time: string } & (
  | { kind: 'title' | 'prompt' | 'reply'; text: string }
  | { kind: 'call'; callId: string; tool: string; arguments: string }
  | { kind: 'result'; callId: string; text: string; isError: boolean }
  /** `reason` is dsh's: completed, aborted, error, max-tokens, blocked or interrupted. */
  | { kind: 'end'; reason: string; text?: string }
);

export class TranscriptError extends Error {}

const logVersion = 0;

const text = z
  .array(z.object({ type: z.string(), text: z.string().optional() }))
  .transform((blocks) => blocks.flatMap((block) => (block.type === 'text' ? (block.text ?? []) : [])).join('\n'));

const line = z.looseObject({ type: z.string() });
const header = z.object({ version: z.number() });
const event = z.object({ time: z.number().min(0).max(8e15), data: z.unknown() });
const title = z.object({ title: z.string() });
const userMessage = z.object({ content: text, source: z.object({ kind: z.string() }) });
const assistantMessage = z.object({ message: z.object({ content: text }) });
const toolCall = z.object({ callId: z.string(), name: z.string(), arguments: z.string() });
const toolResult = z.object({
  message: z.object({
    content: z.array(z.object({ toolCallId: z.string(), content: text, isError: z.boolean().default(false) })),
  }),
});
const turnEnd = z.object({
  reason: z.object({ kind: z.string(), error: z.object({ message: z.string() }).optional() }),
});

const readers = new Map<string, (data: unknown, time: string) => TranscriptEntry[]>([
  ['session/title', (data, time) => [{ time, kind: 'title', text: title.parse(data).title }]],
  [
    'user/message',
    (data, time) => {
      // dsh also speaks in the user's role, to list skills and the like.
      const { content, source } = userMessage.parse(data);
      return source.kind === 'user' ? [{ time, kind: 'prompt', text: content }] : [];
    },
  ],
  [
    'assistant/message',
    (data, time) => {
      const { content } = assistantMessage.parse(data).message;
      return content === '' ? [] : [{ time, kind: 'reply', text: content }];
    },
  ],
  [
    'tool/call',
    (data, time) => {
      const { name, ...call } = toolCall.parse(data);
      return [{ time, kind: 'call', tool: name.replace(/^mcp__(.+?)__/, '$1.'), ...call }];
    },
  ],
  [
    'tool/result',
    (data, time) =>
      toolResult.parse(data).message.content.map(({ toolCallId, content, isError }) => {
        return { time, kind: 'result', callId: toolCallId, text: content, isError };
      }),
  ],
  [
    'turn/end',
    (data, time) => {
      const { kind, error } = turnEnd.parse(data).reason;
      return [{ time, kind: 'end', reason: kind, ...(error && { text: error.message }) }];
    },
  ],
]);

function entriesOf(json: unknown): TranscriptEntry[] {
  const { type } = line.parse(json);
  if (type === 'session' && header.parse(json).version > logVersion) {
    throw new TranscriptError('this log was written by a newer release; upgrade holdfast to read it');
  }
  const reader = readers.get(type);
  if (!reader) return [];
  const { data, time } = event.parse(json);
  return reader(data, new Date(time).toISOString());
}

/**
 * The entries in the whole lines of `log`. A last line without its newline is still being written: it comes back as
 * `rest`, to be put before the next piece of a log that is being followed.
 */
export function readTranscript(log: string): { entries: TranscriptEntry[]; rest: string } {
  const lines = log.split('\n');
  const rest = lines.pop() ?? '';
  const entries = lines.flatMap((source) => {
    try {
      return entriesOf(JSON.parse(source));
    } catch (cause) {
      if (cause instanceof TranscriptError) throw cause;
      throw new TranscriptError('the log has a damaged line; `holdfast folder export` copies it as it is', { cause });
    }
  });
  return { entries, rest };
}
