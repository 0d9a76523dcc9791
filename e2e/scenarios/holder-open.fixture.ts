import { randomUUID } from 'node:crypto';
import { Agent, fetch } from 'undici';
import { lookUpAsLoopback } from '../cluster/loopback.ts';
import { waitFor } from '../cluster/wait.ts';
import type { ServiceControl } from '../services/control-client.ts';
import { script, type Step } from '../services/script.ts';
import type { Person } from '../support/person.ts';

export const bash = (command: string) => ({ tool: 'bash', args: { command, description: 'Run it' } });
export const write = (path: string) => ({ tool: 'write', args: { file_path: path, content: 'Written.' } });

/** A shell step that posts to the worker's own socket, as any program in the sandbox could, and prints the answer. */
export function postToSocket(path: string, body: object) {
  const program = `http.request({ socketPath: "/run/holdfast/gateway.sock", method: "POST", path: process.argv[1] },
    (reply) => reply.on("data", (text) => console.log(reply.statusCode, String(text)))).end(process.argv[2])`;
  return bash(`node -e '${program}' ${path} '${JSON.stringify(body)}'`);
}

/** A command that stays, with what it has printed so far. */
export function keepRunning(person: Person, ...args: string[]) {
  const child = person.attempt(...args);
  const running = {
    stdout: '',
    async stop() {
      child.kill();
      await child;
    },
  };
  child.stdout.on('data', (chunk) => (running.stdout += chunk));
  return running;
}

/** What the tools answered, once the model has been sent `count` results in the newest session that names `tag`. */
export function toolResults(model: ServiceControl, tag: string, count: number): Promise<string[]> {
  return waitFor(`${count} tool results`, async () => {
    const { body } = (await model.requests()).findLast(({ body }) => body.includes(tag))!;
    const results = JSON.parse(body).messages.flatMap(({ role, content }: any) => (role === 'tool' ? [content] : []));
    if (results.length < count) throw new Error(`So far: ${JSON.stringify(results)}`);
    return results;
  });
}

/** `holdfast open`, and chat without a browser. */
export async function holdfastOpen(person: Person, model: ServiceControl) {
  const running = keepRunning(person, 'open', '--no-browser', '-o', 'json');
  const links: { wallet: string; chat: string } = await waitFor('the links', () => JSON.parse(running.stdout));
  const { origin } = new URL(links.chat);
  const dispatcher = new Agent({ connect: { lookup: lookUpAsLoopback } });
  const cookie = (await fetch(links.chat, { redirect: 'manual', dispatcher })).headers
    .get('set-cookie')!
    .split(';')[0]!;

  async function call(method: string, payload = {}) {
    const response = await fetch(`${origin}/api/${method}`, {
      dispatcher,
      method: 'POST',
      headers: { cookie, origin, 'content-type': 'application/json' },
      body: JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload }),
    });
    const text = await response.text();
    const result = response.ok && JSON.parse(text).result;
    if (!result?.ok) throw new Error(`${method}: ${text}`);
    return result.value;
  }

  /** Has the model take these steps in a new conversation, and resolves with what the tools answered. */
  async function converse(...steps: Step[]): Promise<string[]> {
    const tag = randomUUID();
    const { workspaceId } = (await call('workspace.list')).items.find(({ title }: any) => title === 'Chat');
    const { sessionId } = await call('session.create', { workspaceId });
    const content = [{ type: 'text', text: `${tag} ${script(...steps)}` }];
    await call('session.prompt', { sessionId, mode: 'queue', content });
    return toolResults(model, tag, steps.length);
  }

  return { ...links, converse, stop: running.stop };
}

/** The holder's first open ask whose subject has this text. */
export function askAbout(person: Person, text: string): Promise<{ id: string; title: string }> {
  return waitFor(`an ask about ${text}`, async () =>
    (await person.json<any[]>('asks')).find(({ subject }) => JSON.stringify(subject).includes(text)),
  );
}
