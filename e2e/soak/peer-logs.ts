import pLimit from 'p-limit';
import { isObject, parseObject } from '../../egress/proxy/json.ts';
import type { ServiceControl } from '../services/control-client.ts';
import { requestSchema, turnOf } from '../services/conversation.ts';
import type { LoggedRequest } from '../services/service.ts';
import { nameIn } from './agents.ts';
import type { ModelRequest, ToolCall } from './evidence.ts';

/** What the model and the mail server themselves received. They keep only their latest requests, so read often. */
export class PeerLogs {
  readonly model: ModelRequest[] = [];
  readonly mail: ToolCall[] = [];
  readonly #controls: Record<'model' | 'mail', ServiceControl>;
  readonly #marker: string;
  readonly #read = { model: 0, mail: 0 };
  readonly #inTurn = pLimit(1);

  constructor(controls: Record<'model' | 'mail', ServiceControl>, marker: string) {
    this.#controls = controls;
    this.#marker = marker;
  }

  async readModel(): Promise<ModelRequest[]> {
    await this.#next('model', (request) => this.model.push(modelRequestOf(request, this.#marker)));
    return this.model;
  }

  async readMail(): Promise<ToolCall[]> {
    await this.#next('mail', (request) => this.mail.push(...toolCallsOf(request)));
    return this.mail;
  }

  #next(peer: 'model' | 'mail', keep: (request: LoggedRequest) => void): Promise<void> {
    return this.#inTurn(async () => {
      for (const request of await this.#controls[peer].requests(this.#read[peer])) {
        if (request.seq !== this.#read[peer] + 1) throw new Error(`The ${peer}'s log has a gap before ${request.seq}.`);
        keep(request);
        this.#read[peer]++;
      }
    });
  }
}

function modelRequestOf({ at, holder = '', body, fault }: LoggedRequest, marker: string): ModelRequest {
  const { prompt, runId, results } = turnOf(requestSchema.parse(parseObject(body)));
  return {
    at,
    holder,
    agent: nameIn(prompt) ?? '',
    run: runId,
    fault,
    changes: [...prompt.matchAll(/"id":"([\w-]+)","kind":"arrived"/g)].map(([, id = '']) => id),
    results: results.length,
    wrote: results.some(({ tool, text }) => tool === 'write' && text.includes('Created file')),
    marked: body.includes(marker),
  };
}

function toolCallsOf({ holder = '', body, status }: LoggedRequest): ToolCall[] {
  // A restarted server turns a call of an old session away unread, and it is rightly sent again.
  if (status === 404) return [];
  const { method, params } = parseObject(body) ?? {};
  if (method !== 'tools/call' || !isObject(params) || params.name === 'changes') return [];
  const subject = isObject(params.arguments) ? params.arguments.subject : undefined;
  return [{ holder, tool: `mail.${String(params.name)}`, run: typeof subject === 'string' ? subject : undefined }];
}
