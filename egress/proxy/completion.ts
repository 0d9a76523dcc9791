import { isObject, objectsIn, type JsonObject } from './json.ts';

const charactersPerToken = 4;

/** Follows one completion, streamed or whole: mends what dsh would misread, and works out what it cost. */
export class Completion {
  /** Whether the model has said why it stopped. */
  finished = false;
  #reported: number | undefined;
  #estimate: number;

  constructor(requestLength: number) {
    this.#estimate = Math.ceil(requestLength / charactersPerToken);
  }

  /** The model's own count. That comes last, so a stream that ended early is estimated. */
  get tokens(): number {
    return this.#reported ?? this.#estimate;
  }

  /** Takes in one chunk and says whether it had to change it. */
  mend(chunk: JsonObject): boolean {
    let changed = false;
    for (const choice of objectsIn(chunk.choices)) {
      if (typeof choice.finish_reason === 'string') this.finished = true;
      const delta = choice.delta ?? choice.message;
      if (isObject(delta) && this.#mendDelta(delta)) changed = true;
    }
    if (isObject(chunk.usage)) {
      const { prompt_tokens: input, completion_tokens: output } = chunk.usage;
      if (isCount(input) && isCount(output) && input + output > 0) this.#reported = input + output;
    }
    return changed;
  }

  #mendDelta(delta: JsonObject): boolean {
    let changed = false;
    if (typeof delta.reasoning === 'string' && typeof delta.reasoning_content !== 'string') {
      delta.reasoning_content = delta.reasoning;
      delete delta.reasoning;
      changed = true;
    }
    this.#count(delta.content);
    this.#count(delta.reasoning_content);
    for (const call of objectsIn(delta.tool_calls)) {
      if (dropBlank(call, 'id')) changed = true;
      if (!isObject(call.function)) continue;
      if (dropBlank(call.function, 'name')) changed = true;
      this.#count(call.function.arguments);
    }
    return changed;
  }

  #count(text: unknown): void {
    if (typeof text === 'string') this.#estimate += Math.ceil(text.length / charactersPerToken);
  }
}

/** dsh lets a later chunk's null or empty value erase the name and id that the first chunk gave. */
function dropBlank(owner: JsonObject, key: string): boolean {
  return (owner[key] === null || owner[key] === '') && delete owner[key];
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
