import { rewriteStrings } from '../../egress/proxy/json.ts';
import type { Call, Move, Turn } from './conversation.ts';

/** One reply: a tool call, or words that end the turn. */
export type Step = (Call | { say: string }) & { delayMs?: number };

/**
 * Text for a prompt that makes the scripted model take these steps, one reply each, and then repeat the results.
 * In any string, `{{result}}` becomes the latest tool result, `{{results}}` all of them, and `{{run}}` the run's id.
 */
export function script(...steps: Step[]): string {
  return `<script>${JSON.stringify(steps)}</script>`;
}

export function followScript({ prompt, step, results, runId }: Turn): Move | undefined {
  // Greedy, so that a script can hand another to a subagent.
  const written = /<script>(\[.*\])<\/script>/s.exec(prompt)?.[1];
  if (written === undefined) return undefined;
  const values = {
    result: results.at(-1)?.text ?? '',
    results: results.map(({ text }) => text).join('\n'),
    run: runId,
  };
  const next = rewriteStrings((JSON.parse(written) as Step[])[step] ?? { say: 'Done.\n{{results}}' }, (text) =>
    text.includes('<script>')
      ? text
      : text.replace(/{{(results?|run)}}/g, (_, name: keyof typeof values) => values[name]),
  );
  return 'say' in next ? next : { calls: [next], delayMs: next.delayMs };
}
