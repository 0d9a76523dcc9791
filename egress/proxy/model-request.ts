import { isObject, objectsIn, parseObject, type JsonObject } from './json.ts';

export interface ModelSettings {
  name: string;
  maxOutputTokens: number;
}

export type ModelRequest = { body: string } | { refusal: string };

/**
 * The request as the model gets it. It is rebuilt from the fields that OpenAI-compatible servers share, so a worker
 * cannot reach a server's own options (templates, adapters, slots, several completions) or leave the usage out.
 */
export function modelRequest(text: string, model: ModelSettings, cacheSalt: string): ModelRequest {
  const asked = parseObject(text);
  if (!asked || !Array.isArray(asked.messages)) return { refusal: 'The body must be JSON with a list of messages.' };
  if (!asked.messages.every(isSelfContained)) {
    return { refusal: 'A message may hold only text and images given as data: URLs.' };
  }

  const stream = asked.stream === true;
  // vLLM refuses an empty list of tools, and a choice among none.
  const hasTools = Array.isArray(asked.tools) && asked.tools.length > 0;
  const wanted = asked.max_completion_tokens ?? asked.max_tokens;
  // llama.cpp reads a negative limit as none.
  const limit = typeof wanted === 'number' && wanted >= 1 ? Math.floor(wanted) : Infinity;
  const request = {
    model: model.name,
    messages: asked.messages.map(withBothReasoningNames).map(withParsableCalls),
    stream,
    stream_options: stream ? { include_usage: true } : undefined,
    max_tokens: Math.min(limit, model.maxOutputTokens),
    tools: hasTools ? asked.tools : undefined,
    tool_choice: hasTools ? asked.tool_choice : undefined,
    temperature: asked.temperature,
    top_p: asked.top_p,
    stop: asked.stop,
    // Without it, one holder could time vLLM's prefix cache to guess another's prompts.
    cache_salt: cacheSalt,
  };
  return { body: JSON.stringify(request) };
}

/** Model servers fetch the URLs of media parts, which would give a worker a way out to the network. */
function isSelfContained(message: unknown): message is JsonObject {
  if (!isObject(message)) return false;
  const { content } = message;
  if (content === undefined || content === null || typeof content === 'string') return true;
  return Array.isArray(content) && objectsIn(content).filter(isInlinePart).length === content.length;
}

function isInlinePart(part: JsonObject): boolean {
  // vLLM guesses a part's type from its other keys when it has to.
  if (Object.keys(part).length !== 2) return false;
  if (part.type === 'text') return typeof part.text === 'string';
  const url = part.type === 'image_url' && isObject(part.image_url) ? part.image_url.url : undefined;
  return typeof url === 'string' && url.startsWith('data:');
}

/** llama.cpp reads earlier reasoning from `reasoning_content`; vLLM has renamed that to `reasoning`. */
function withBothReasoningNames(message: JsonObject): JsonObject {
  return message.reasoning_content === undefined ? message : { ...message, reasoning: message.reasoning_content };
}

/** vLLM and llama.cpp parse earlier calls, so one that the model garbled would fail every request after it. */
function withParsableCalls(message: JsonObject): JsonObject {
  for (const { function: called } of objectsIn(message.tool_calls)) {
    if (isObject(called) && typeof called.arguments === 'string' && !parseObject(called.arguments))
      called.arguments = '{}';
  }
  return message;
}
