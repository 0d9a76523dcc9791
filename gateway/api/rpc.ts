import type { Dispatcher } from 'undici';
import * as z from 'zod';
import { mebibyte, readBounded } from '../../egress/proxy/bounded-body.ts';

/** A table of JSON methods. Each is served at `POST <prefix>/<name>`. */
export type Methods = Record<string, { input: z.ZodType; output: z.ZodType }>;
export type Input<M extends Methods, Name extends keyof M> = z.input<M[Name]['input']>;
export type Output<M extends Methods, Name extends keyof M> = z.output<M[Name]['output']>;

// A wallet reads the overview of a pod that it does not trust yet.
const MAX_REPLY_BYTES = 256 * mebibyte;
const MAX_REFUSAL_BYTES = 64 * 1024;

const refusalSchema = z.object({ reason: z.string().max(64), message: z.string().max(8192) });

/** The gateway understood a request and said no. */
export class GatewayRefusal extends Error {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.name = 'GatewayRefusal';
    this.reason = reason;
  }
}

/** Sends one request through a dispatcher whose connections are already attested. */
export async function send(
  dispatcher: Dispatcher,
  request: Omit<Dispatcher.RequestOptions, 'origin'>,
): Promise<Dispatcher.ResponseData['body']> {
  const { statusCode, body } = await dispatcher.request(request);
  if (statusCode === 200) return body;
  const refusal = refusalSchema.parse(await jsonOf(body, MAX_REFUSAL_BYTES));
  throw new GatewayRefusal(refusal.reason, refusal.message);
}

async function jsonOf(body: Dispatcher.ResponseData['body'], maxBytes: number): Promise<unknown> {
  const bytes = await readBounded(body, maxBytes);
  if (bytes) return JSON.parse(bytes.toString());
  body.destroy();
  throw new GatewayRefusal('TooLarge', `The pod's answer is larger than ${maxBytes} bytes.`);
}

export class RpcClient<M extends Methods> {
  readonly dispatcher: Dispatcher;
  readonly #prefix: string;
  readonly #methods: M;

  constructor(dispatcher: Dispatcher, prefix: string, methods: M) {
    this.dispatcher = dispatcher;
    this.#prefix = prefix;
    this.#methods = methods;
  }

  async call<Name extends keyof M & string>(
    name: Name,
    input: Input<M, Name>,
    signal?: AbortSignal,
  ): Promise<Output<M, Name>> {
    const body = await send(this.dispatcher, {
      method: 'POST',
      path: `${this.#prefix}/${name}`,
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(input),
      signal,
    });
    const method: M[Name] = this.#methods[name];
    return method.output.parse(await jsonOf(body, MAX_REPLY_BYTES)) as Output<M, Name>;
  }
}
