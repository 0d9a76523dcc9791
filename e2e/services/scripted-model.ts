import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { nameForModel } from '../../runtime-image/plugins/tool-names.ts';
import { requestSchema, turnOf, type Move, type Turn } from './conversation.ts';
import { proposeAssistant } from './inbox-assistant.ts';
import { triageInbox } from './inbox-triage.ts';
import { followScript } from './script.ts';
import { sendJson, Service } from './service.ts';

const model = 'scripted';
const apology =
  'I am a scripted stand-in, not a language model. I can triage an inbox, and propose an inbox assistant in chat.';

interface Manner {
  stream: boolean;
  /** Stock dsh cannot call a tool through a server that sends these. The proxy mends them. */
  nullNames: boolean;
}

/** An OpenAI-compatible server with no model in it: fixed rules work from the prompt and the tool results. */
export function scriptedModel({ nullNames = true } = {}): Service {
  return new Service({
    async serve(request, response, body) {
      if (request.url === '/v1/models') {
        return sendJson(response, 200, { object: 'list', data: [{ id: model, object: 'model' }] });
      }
      if (request.url !== '/v1/chat/completions')
        return sendJson(response, 404, { error: { message: 'No such route.' } });
      try {
        const asked = requestSchema.parse(body);
        const move = nextMove(turnOf(asked));
        if (move.delayMs) await sleep(move.delayMs, undefined, { ref: false });
        answer(
          response,
          move,
          { stream: asked.stream === true, nullNames },
          Number(request.headers['content-length'] ?? 0),
        );
      } catch (error) {
        sendJson(response, 400, { error: { message: String(error) } });
      }
    },
  });
}

export function nextMove(turn: Turn): Move {
  return followScript(turn) ?? proposeAssistant(turn) ?? triageInbox(turn) ?? { say: apology };
}

function answer(
  response: ServerResponse,
  { say = '', calls = [] }: Move,
  { stream, nullNames }: Manner,
  requestBytes: number,
): void {
  const toolCalls = calls.map(({ tool, args = {} }, index) => ({
    index,
    id: `call_${randomUUID()}`,
    type: 'function',
    function: { name: tool.includes('.') ? nameForModel(tool) : tool, arguments: JSON.stringify(args) },
  }));
  const finish_reason = calls.length > 0 ? 'tool_calls' : 'stop';
  const prompt_tokens = Math.ceil(requestBytes / 4);
  const completion_tokens = Math.ceil((say.length + JSON.stringify(calls).length) / 4);
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const heading = { id: `chatcmpl-${randomUUID()}`, created: Math.floor(Date.now() / 1000), model };

  if (!stream) {
    const message = { role: 'assistant', content: say, tool_calls: calls.length > 0 ? toolCalls : undefined };
    const choices = [{ index: 0, message, finish_reason }];
    return sendJson(response, 200, { ...heading, object: 'chat.completion', choices, usage });
  }

  const deltas = [
    { role: 'assistant', content: '' },
    ...(say.match(/.{1,80}/gsu) ?? []).map((content) => ({ content })),
    // As some real servers do it: the name first, then the arguments beside a null name.
    ...toolCalls.flatMap((call) => [
      { tool_calls: [{ ...call, function: { ...call.function, arguments: '' } }] },
      { tool_calls: [{ index: call.index, function: { ...call.function, name: nullNames ? null : undefined } }] },
    ]),
  ];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ];
  const events = chunks.map((chunk) => JSON.stringify({ ...heading, object: 'chat.completion.chunk', ...chunk }));
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end([...events, '[DONE]'].map((data) => `data: ${data}\n\n`).join(''));
}
