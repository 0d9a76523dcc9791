import type { IncomingMessage, ServerResponse } from 'node:http';
import type * as z from 'zod';
import { GatewayRefusal, type Methods } from '../api/rpc.ts';
import { callerGone, readJson, sendJson } from './json-exchange.ts';

export type Handlers<M extends Methods> = {
  [Name in keyof M]: (
    input: z.output<M[Name]['input']>,
    gone: AbortSignal,
  ) => z.input<M[Name]['output']> | Promise<z.input<M[Name]['output']>>;
};

export interface Api<M extends Methods> {
  prefix: string;
  methods: M;
  maxBytes: number;
}

export async function serveMethod<M extends Methods>(
  api: Api<M>,
  handlers: Handlers<M>,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const name = request.url?.slice(api.prefix.length + 1) ?? '';
  if (request.method !== 'POST' || !Object.hasOwn(api.methods, name)) {
    throw new GatewayRefusal('UnknownMethod', 'This pod has no such method. It may run another version of Holdfast.');
  }
  const method: M[keyof M] = api.methods[name as keyof M];
  const input = (await readJson(request, method.input, api.maxBytes)) as z.output<M[keyof M]['input']>;
  sendJson(response, 200, await handlers[name as keyof M](input, callerGone(response)));
}
