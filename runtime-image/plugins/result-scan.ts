// Has the gateway rewrite secrets in what a built-in tool returns, before the model or the session's log sees it.
import type { Context } from '@deepseek-ai/cordis';
import type { PostToolDecision, ToolExecutionResult } from '@deepseek-ai/dsh-tools';
import { askGateway } from '../worker/gateway-socket.ts';
import { isPeerTool } from './tool-names.ts';

export const inject = ['tools'];

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

async function scan(result: ToolExecutionResult, signal: AbortSignal): Promise<PostToolDecision> {
  const text = result.content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
  // What the interface shows (lines read, the context of an edit) is logged too, and may hold more than the text.
  const display = stringsIn(result.meta).join('\n');
  const { texts } = await askGateway('POST /policy/scan', { texts: [text, display] }, signal);
  const [scannedText, scannedDisplay] = texts;
  if (typeof scannedText !== 'string') throw new Error('the gateway sent no text back');
  if (scannedText === text && scannedDisplay === display) return { kind: 'accept' };
  // Replacing the content also drops the display.
  return { kind: 'accept', content: [{ type: 'text', text: scannedText }] };
}

export function apply(ctx: Context): void {
  ctx.on('tools/post-execute', async (call, result, next) => {
    const decision = await next();
    // A peer's result was scanned on its way in.
    if (isPeerTool(call.name) || decision.kind === 'block') return decision;
    return scan(result, call.signal).catch((error: Error): PostToolDecision => {
      const text = `The result was withheld because it could not be scanned for secrets: ${error.message}.`;
      return { kind: 'block', feedback: [{ type: 'text', text }] };
    });
  });
}
