import { waitFor } from '../cluster/wait.ts';
import type { Site } from './site.ts';

const program = `
  const received = [];
  let down = false, refused = 0;
  http.createServer(async (request, response) => {
    const body = await require('stream/consumers').text(request);
    if (request.url === '/control') {
      if (body) down = body === 'down';
      return response.end(JSON.stringify({ received, refused }));
    }
    if (down) refused++;
    else received.push({ path: request.url, body });
    response.writeHead(down ? 503 : 200).end('{}');
  }).listen(8000)`;

interface Received {
  received: { path: string; body: string }[];
  refused: number;
}

const origin = 'http://receiver:8000';

/** Chart values that send everything that the operator would send outside to the receiver. */
export const receiverValues = {
  askWebhook: { url: `${origin}/asks/{holder}` },
  ledger: { otlp: { url: `${origin}/v1/logs` } },
  collateral: { amdUrl: `${origin}/amd`, intelUrl: `${origin}/intel` },
};

/** A server in the site's namespace that keeps what is posted to it. */
export class Receiver {
  readonly #control: string;

  private constructor(port: number) {
    this.#control = `http://127.0.0.1:${port}/control`;
  }

  static async start(site: Site): Promise<Receiver> {
    const image = `--image=${site.images['holdfast-demo']}`;
    const overrides = '--overrides={"spec": {"terminationGracePeriodSeconds": 0}}';
    await site.kubectl.run('run', 'receiver', image, overrides, '--port=8000', '--expose', '--', 'node', '-e', program);
    await site.kubectl.run('wait', 'pod/receiver', '--for=condition=Ready', '--timeout=120s');
    const receiver = new Receiver(await site.forward('pod/receiver', 8000));
    await waitFor('the receiver', () => receiver.#ask());
    return receiver;
  }

  async bodies(path: string): Promise<string[]> {
    return (await this.#ask()).received.flatMap((request) => (request.path === path ? request.body : []));
  }

  /** While it is down, it answers 503 and keeps nothing. */
  async turn(state: 'up' | 'down'): Promise<void> {
    await this.#ask(state);
  }

  async refused(): Promise<number> {
    return (await this.#ask()).refused;
  }

  async #ask(body = ''): Promise<Received> {
    return (await fetch(this.#control, { method: 'POST', body })).json() as Promise<Received>;
  }
}
