import type { Dispatcher } from 'undici';
import * as z from 'zod';

/** A table of JSON methods. Each is served at `POST <prefix>/<name>`. */
export type Methods = Record<string, { input: z.ZodType; output: z.ZodType }>;
export type Input<M extends Methods, Name extends keyof M> = z.input<M[Name]['input']>;
export type Output<M extends Methods, Name extends keyof M> = z.output<M[Name]['output']>;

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
  const refusal = refusalSchema.parse(await body.json());
  throw new GatewayRefusal(refusal.reason, refusal.message);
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
    return method.output.parse(await body.json()) as Output<M, Name>;
  }
}
