import type { ServerResponse } from 'node:http';
import { describe, expect, jest, test } from '@jest/globals';
import { scriptedModel } from '../../e2e/services/scripted-model.ts';
import { sendJson, type Handler } from '../../e2e/services/service.ts';
import {
  alice,
  behindFront,
  bob,
  closedAfterTest,
  modelClient,
  recordingScope,
  sendEvents,
  until,
  upstream,
} from './proxy.fixture.ts';
import type { Scope } from './scope.ts';

const delta = (fields: object, finish_reason: string | null = null) => ({
  choices: [{ delta: fields, finish_reason }],
});
const usage = { choices: [], usage: { prompt_tokens: 70, completion_tokens: 7 } };
const complete: Handler['serve'] = (_, response) => void sendEvents(response, delta({}, 'stop'), usage, '[DONE]').end();

async function proxied(serve: Handler['serve'] | 'scripted' = complete, overrides: Partial<Scope> = {}) {
  const model = serve === 'scripted' ? closedAfterTest(await scriptedModel().listen()) : await upstream(serve);
  const { peers, connections } = await behindFront('model', model.origin);
  const { scope, seen } = recordingScope(overrides);
  const sent = () => model.requests.map(({ body }) => JSON.parse(body));
  return { model, peers, connections, seen, sent, ask: await modelClient(peers, scope) };
}

/** A reply that has begun with one chunk, and whose rest the test sends. */
async function begun(overrides: Partial<Scope> = {}, init: RequestInit = {}) {
  let reply!: ServerResponse;
  const rig = await proxied(
    (_, response) => void (reply = sendEvents(response, delta({ content: 'x'.repeat(400) }))),
    overrides,
  );
  const response = await rig.ask({}, init);
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  const next = async () => (await reader.read()).value;
  return { ...rig, response, reply, first: await next(), next };
}

async function chunksOf(response: Response) {
  const events = (await response.text()).split('\n\n').filter(Boolean);
  expect(events.pop()).toBe('data: [DONE]');
  return events.map((event) => JSON.parse(event.slice('data: '.length)));
}

describe('a request to the model', () => {
  test("has the harness's model name and token limit, and nothing that is particular to dsh or to a server", async () => {
    const { ask, model, sent } = await proxied();
    const stray = { thinking: { type: 'disabled' }, reasoning_effort: 'high', n: 8, id_slot: 1, user: 'u', tools: [] };
    const headers = { 'x-deepseek-harness-user-id': 'u', authorization: 'Bearer w', 'holdfast-holder': bob };
    await ask({ ...stray, model: 'local', max_tokens: 256_000, temperature: 0, cache_salt: 'mine' }, { headers });

    expect(sent()).toEqual([
      {
        model: 'qwen',
        messages: [{ role: 'user', content: 'Hello' }],
        stream: true,
        stream_options: { include_usage: true },
        max_tokens: 1000,
        temperature: 0,
        cache_salt: expect.stringMatching(/^[\w-]{43}$/),
      },
    ]);
    const [{ headers: received, holder }] = model.requests;
    expect(Object.keys(received).sort().join()).toBe('connection,content-length,content-type,holdfast-holder,host');
    expect(holder).toBe(alice);
  });

  test('replays no tool call that a server would fail to parse', async () => {
    const { ask, sent } = await proxied();
    const calls = (...texts: string[]) => texts.map((text) => ({ function: { name: 'read', arguments: text } }));
    await ask({ messages: [{ role: 'assistant', tool_calls: calls('{"a": 1}', '{"a": ', '', '[]') }] });
    expect(sent()[0].messages[0].tool_calls).toEqual(calls('{"a": 1}', '{}', '{}', '{}'));
  });

  test('may lower the token limit but never lift it', async () => {
    const { ask, sent } = await proxied();
    for (const max_tokens of [50, -1, 0, '9999', null]) await ask({ max_tokens });
    expect(sent().map((request) => request.max_tokens)).toEqual([50, 1000, 1000, 1000, 1000]);
  });

  test('has a cache salt that is steady for one holder and differs between holders', async () => {
    const { ask, peers, sent } = await proxied();
    await ask();
    await ask();
    await (
      await modelClient(peers, recordingScope({ holder: bob }).scope)
    )();
    const [first, second, other] = sent().map((request) => request.cache_salt);
    expect(second).toBe(first);
    expect(other).not.toBe(first);
  });

  test('carries earlier reasoning under the names of both vLLM and llama.cpp', async () => {
    const { ask, sent } = await proxied();
    await ask({ messages: [{ role: 'assistant', content: '', reasoning_content: 'Hm.' }] });
    expect(sent()[0].messages[0]).toMatchObject({ reasoning: 'Hm.', reasoning_content: 'Hm.' });
  });

  test('is refused unsent if it is malformed, too large, or names a URL for the server to fetch', async () => {
    const { ask, model, seen } = await proxied();
    const showing = (part: object) => ({ messages: [{ role: 'user', content: [part] }] });
    const url = 'https://pictures.example/a.png';
    const statuses = [];
    for (const body of [
      '{',
      '{"messages":3}',
      `{"messages":[],"stop":${'['.repeat(100_000)}${']'.repeat(100_000)}}`,
      showing({ type: 'image_url', image_url: { url } }),
      showing({ type: 'text', text: '', image_url: url }),
      showing({ type: 'video_url', video_url: { url } }),
      { messages: [{ role: 'user', content: 'x'.repeat(17 << 20) }] },
    ]) {
      statuses.push((await ask(body)).status);
    }
    expect(statuses).toEqual([400, 400, 400, 400, 400, 400, 413]);
    expect([model.requests, seen.metered]).toEqual([[], []]);
    expect((await ask(showing({ type: 'image_url', image_url: { url: 'data:image/png;base64,AA' } }))).status).toBe(
      200,
    );
  });

  test('is refused unsent, in words that dsh does not retry, once the tokens are spent', async () => {
    const { ask, model, seen } = await proxied(complete, { mayCallModel: () => false });
    const response = await ask();
    expect([response.status, (await response.json()).error.message]).toEqual([
      429,
      expect.stringMatching(/quota exceeded/),
    ]);
    expect([model.requests, seen.paymentRequired]).toEqual([[], 0]);
  });

  test("is refused past 64 at once, which leaves other holders' alone", async () => {
    const { ask, model, peers } = await proxied();
    model.inject({ kind: 'hang', holder: alice });
    const cancel = new AbortController();
    const held = Array.from({ length: 65 }, () => ask({}, { signal: cancel.signal }));
    expect((await Promise.race(held)).status).toBe(429);
    expect((await (await modelClient(peers, recordingScope({ holder: bob }).scope))()).status).toBe(200);
    cancel.abort();
  });
});

describe('a streamed reply', () => {
  test('is forwarded chunk by chunk, and tells proxies not to buffer it', async () => {
    const { response, reply, first, next } = await begun();
    expect(response.headers.get('x-accel-buffering')).toBe('no');
    expect(first).toContain('xxx');
    sendEvents(reply, delta({ content: 'second' }));
    expect(await next()).toContain('second');
  });

  test('gets keep-alive comments while the model is silent', async () => {
    const setInterval = jest.spyOn(globalThis, 'setInterval');
    const { next, reply } = await begun();
    const [tick] = setInterval.mock.calls.findLast(([, ms]) => ms === 15_000)!;
    setInterval.mockRestore();
    tick();
    expect(await next()).toBe(': keep-alive\n\n');
    sendEvents(reply, '[DONE]').end();
    expect(await next()).toBe('data: [DONE]\n\n');
  });

  test('survives being split anywhere, even inside a character, and CRLF line ends', async () => {
    const bytes = Buffer.from(`data:${JSON.stringify(delta({ content: 'é😀' }, 'stop'))}\r\n\r\ndata: [DONE]\r\n\r\n`);
    const { ask } = await proxied(async (_, response) => {
      sendEvents(response);
      for (const byte of bytes) await new Promise((sent) => response.write(Buffer.of(byte), () => setImmediate(sent)));
      response.end();
    });
    expect(await chunksOf(await ask())).toEqual([delta({ content: 'é😀' }, 'stop')]);
  });

  test('loses null tool names and ids, has reasoning renamed, and gains a missing end marker', async () => {
    const call = (fields: object) => delta({ tool_calls: [{ index: 0, ...fields }] });
    const opening = call({ id: 'a', function: { name: 'read', arguments: '' } });
    const rest = call({ id: null, function: { name: null, arguments: '{"name":null}' } });
    const { ask } = await proxied((_, response) => {
      sendEvents(response, delta({ reasoning: 'Hm.' }), opening, rest, delta({}, 'tool_calls')).end();
    });
    expect(await chunksOf(await ask())).toEqual([
      delta({ reasoning_content: 'Hm.' }),
      opening,
      call({ function: { arguments: '{"name":null}' } }),
      delta({}, 'tool_calls'),
    ]);
  });

  test("is metered once by the model's own count, and leaves its attested connection for the next", async () => {
    const { ask, seen, connections } = await proxied();
    for (let round = 0; round < 10; round++) await chunksOf(await ask());
    expect(seen.metered).toEqual(Array(10).fill(77));
    expect(connections.length).toBeLessThan(4);
  });

  test.each(['worker', 'scope'])('is estimated, and stopped at the model, when the %s cancels it', async (who) => {
    const cancel = new AbortController();
    const { signal } = cancel;
    const { reply, seen, model } = await (who === 'scope' ? begun({ signal }) : begun({}, { signal }));
    cancel.abort();
    await until(() => reply.destroyed);
    expect(seen.metered).toEqual([Math.ceil(model.requests[0].body.length / 4) + 100]);
  });

  test.each<[string, (reply: ServerResponse) => unknown]>([
    ['is cut', (reply) => reply.destroy()],
    ['ends early', (reply) => reply.end()],
    ['turns to garbage', (reply) => sendEvents(reply, '{"a', '[DONE]').end()],
    ['reports an error', (reply) => sendEvents(reply, { error: { message: 'Engine died' } }, '[DONE]').end()],
    ['sends an endless line', (reply) => reply.write(`data: ${'x'.repeat(9 << 20)}`)],
  ])('breaks, so that the worker tries again, if it %s', async (_, spoil) => {
    const { reply, next, seen } = await begun();
    spoil(reply);
    await expect(next()).rejects.toThrow('terminated');
    expect(seen.metered).toHaveLength(1);
  });

  test('reaches a slow reader whole', async () => {
    const chunks = Array(3000).fill(delta({ content: 'x'.repeat(4000) }));
    const { ask } = await proxied((_, response) => void sendEvents(response, ...chunks, '[DONE]').end());
    expect(await chunksOf(await ask())).toHaveLength(3000);
  });
});

describe('another reply', () => {
  test('that is whole is passed on and metered', async () => {
    const { ask, seen } = await proxied('scripted');
    const reply = await (await ask({ stream: false })).json();
    expect(reply.choices[0].message.content).toContain('scripted');
    expect(seen.metered).toEqual([reply.usage.total_tokens]);
  });

  test('keeps its status and costs nothing, and a 402 alone is reported', async () => {
    const { ask, model, seen } = await proxied();
    for (const kind of ['429', '503', '402'] as const) {
      expect(seen.paymentRequired).toBe(0);
      model.inject({ kind, count: 1 });
      expect((await ask()).status).toBe(Number(kind));
    }
    expect(seen).toMatchObject({ paymentRequired: 1, metered: [] });
  });

  test("keeps the wording of older vLLM's flat errors, and Retry-After", async () => {
    const message = "This model's maximum context length is 16384 tokens.";
    const { ask } = await proxied((_, response) => {
      sendJson(response.setHeader('retry-after', '3'), 400, { object: 'error', message, code: 400 });
    });
    const response = await ask();
    expect([(await response.json()).error.message, response.headers.get('retry-after')]).toEqual([message, '3']);
  });

  test.each([
    ['newer vLLM', "You passed 9000 input tokens. However, the model's context length is only 8192 tokens."],
    ['SGLang', "The input (9000 tokens) is longer than the model's context length (8192 tokens)."],
  ])("names an overflow in %s's wording as one, so that the worker compacts", async (_server, message) => {
    const { ask } = await proxied((_, response) => sendJson(response, 400, { error: { message, code: 400 } }));
    expect((await (await ask()).json()).error.code).toBe('context_length_exceeded');
  });

  test('is a 502 when the model sends garbage or is down', async () => {
    const { ask, model } = await proxied();
    model.inject({ kind: 'garbage', count: 1 });
    expect((await ask()).status).toBe(502);
    await model.close();
    expect((await ask()).status).toBe(502);
    await model.listen();
    expect((await ask()).status).toBe(200);
  });
});
