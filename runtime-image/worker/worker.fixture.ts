// Runs the real bundles in a sandbox with no network, against a stand-in for the gateway's socket.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { agentDirectory, runLog, sandboxPaths, sessionDirectory } from '../../gateway/api/folder-layout.ts';
import { fromWorkerSchema, modelRoute, workerArguments, workerEnvironment } from '../../gateway/api/worker.ts';

export const canSandbox = spawnSync('bwrap', ['--unshare-net', '--ro-bind', '/', '/', 'rg', '--version']).status === 0;

export const temporaryDirectory = () => mkdtempSync(join(tmpdir(), 'holdfast-worker-'));

export function buildWorkers() {
  const parent = temporaryDirectory();
  const output = execFileSync(process.execPath, [join(import.meta.dirname, '../build.ts'), parent], {
    encoding: 'utf8',
  });
  return { directory: join(parent, 'worker'), output, remove: () => rmSync(parent, { recursive: true }) };
}

export async function eventually(probe) {
  for (const deadline = Date.now() + 40_000; Date.now() < deadline; await sleep(10)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${probe}`);
}

export const skill = (name, body) => `---\nname: ${name}\ndescription: About ${name}.\n---\n${body}\n`;

/** A holder's folder. Nothing in it is mounted read-only, so what a test sees refused, the worker itself refused. */
export class Folder {
  path = temporaryDirectory();

  constructor(...agents) {
    for (const directory of ['skills', 'files']) mkdirSync(join(this.path, directory));
    for (const agent of agents) this.addAgent(agent);
  }

  addAgent(agent) {
    this.write(`${agentDirectory(agent)}/agent.md`, `You are ${agent}.`);
    for (const directory of [
      `${agentDirectory(agent)}/state`,
      `${agentDirectory(agent)}/runs`,
      sessionDirectory(agent),
    ]) {
      mkdirSync(join(this.path, directory), { recursive: true });
    }
  }

  write(path, text) {
    mkdirSync(dirname(join(this.path, path)), { recursive: true });
    writeFileSync(join(this.path, path), text);
  }

  read = (path) => readFileSync(join(this.path, path), 'utf8');
  log = (agent, runId) => this.read(runLog(agent, runId));
  remove = () => rmSync(this.path, { recursive: true });
}

function streamReply(response, reply) {
  const call = reply.tool && { name: reply.tool, arguments: JSON.stringify(reply.args ?? {}) };
  const delta = call
    ? { tool_calls: [{ index: 0, id: `call-${crypto.randomUUID()}`, type: 'function', function: call }] }
    : { content: reply };
  const choices = [{ index: 0, delta, finish_reason: call ? 'tool_calls' : 'stop' }];
  response.setHeader('content-type', 'text/event-stream');
  response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
}

export class TestWorker {
  /** The model's next replies: text, `{tool, args}`, or a function of the response that may return either. */
  replies: any[] = [];
  /** A route's handler returns its JSON reply, or a number to fail with that status. */
  routes: Record<string, (body: any) => any> = {
    'GET /tools': () => ({ tools: [], hidden: [] }),
    'POST /policy/check': () => ({ allow: true }),
    'POST /policy/scan': (body) => body,
  };
  requests: any[] = [];
  messages: any[] = [];
  stderr = '';
  process;
  #sockets = temporaryDirectory();
  interfaceSocket = join(this.#sockets, 'ui/ui.sock');
  #server = createServer((request, response) => void this.#serve(request, response));

  constructor(bundles, folder, agent?) {
    mkdirSync(dirname(this.interfaceSocket));
    this.#server.listen(join(this.#sockets, 'gateway.sock'));
    const system = ['/usr', '/bin', '/lib', '/lib64'].flatMap((path) => ['--ro-bind-try', path, path]);
    const sandbox = [
      ...['--unshare-net', '--unshare-pid', '--die-with-parent', '--chdir', '/', ...system],
      ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', sandboxPaths.scratch],
      ...['--ro-bind', process.execPath, '/opt/node', '--ro-bind', bundles.directory, sandboxPaths.worker],
      ...['--bind', folder.path, sandboxPaths.folder, '--bind', this.#sockets, dirname(sandboxPaths.gatewaySocket)],
    ];
    this.process = spawn('bwrap', [...sandbox, '/opt/node', ...workerArguments(agent ? 'routine' : 'chat')], {
      env: workerEnvironment,
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.process.stderr.on('data', (text) => (this.stderr += text));
    this.process.on('message', (message) => this.messages.push(fromWorkerSchema.parse(message)));
    this.send({ type: 'configure', model: { name: 'test-model', contextWindow: 32768, maxOutputTokens: 1024 }, agent });
  }

  async #serve(request, response) {
    const route = `${request.method} ${request.url}`;
    const body = request.method === 'POST' ? await json(request) : undefined;
    this.requests.push({ route, body });
    if (route === modelRoute) {
      const next = this.replies.shift() ?? 'Done.';
      const reply = typeof next === 'function' ? await next(response) : next;
      if (reply) streamReply(response, reply);
      return;
    }
    const reply = (await this.routes[route]?.(body)) ?? 404;
    if (typeof reply === 'number') response.writeHead(reply).end();
    else response.end(JSON.stringify(reply));
  }

  send = (message) => this.process.send(message);
  bodies = (route) => this.requests.filter((request) => request.route === route).map(({ body }) => body);
  modelRequests = () => this.bodies(modelRoute);

  /** What the model was told of each tool call, in its latest request. */
  toolResults = () =>
    this.modelRequests()
      .at(-1)
      .messages.flatMap(({ role, content }) => (role === 'tool' ? [content] : []));

  message(matches) {
    return eventually(() => {
      if (this.process.exitCode !== null) throw new Error(`the worker exited: ${this.stderr.slice(-3000)}`);
      return this.messages.find(matches);
    });
  }

  async run(runId, replies, overrides = {}) {
    this.replies = replies;
    const tools = { tools: [], hidden: [] };
    this.send({ type: 'run', runId, title: runId, prompt: 'Begin.', instructions: 'Be brief.', tools, ...overrides });
    return (await this.message((message) => message.runId === runId)).outcome;
  }

  async stop() {
    if (this.process.exitCode === null && this.process.kill('SIGKILL')) await once(this.process, 'exit');
    this.#server.close().closeAllConnections();
    rmSync(this.#sockets, { recursive: true });
  }
}
