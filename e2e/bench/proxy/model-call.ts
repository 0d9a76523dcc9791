/** Addresses are `host:port`. */
export interface CannedModel {
  identity: string;
  attested: string;
  plain: string;
}

/** The model never answers this, so the run that asks it keeps its worker's socket in service. */
export const heldPrompt = 'Hold this run open.';

const callWith = (content: string) =>
  JSON.stringify({ model: 'canned', stream: true, messages: [{ role: 'user', content }] });

export const modelCall = callWith('x'.repeat(1024 - callWith('').length));

const heading = { id: 'chatcmpl-0', object: 'chat.completion.chunk', created: 0, model: 'canned' };
const chunks = [
  { choices: [{ index: 0, delta: { role: 'assistant', content: 'y'.repeat(200) }, finish_reason: null }] },
  { choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] },
  { choices: [], usage: { prompt_tokens: 256, completion_tokens: 50, total_tokens: 306 } },
];

/** Streamed, as every reply to dsh is. */
export const cannedReply = Buffer.from(
  [...chunks.map((chunk) => JSON.stringify({ ...heading, ...chunk })), '[DONE]']
    .map((data) => `data: ${data}\n\n`)
    .join(''),
);
