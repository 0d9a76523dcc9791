// Runs the real bundles in a sandbox with no network, against a stand-in for the gateway's socket.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { agentDirectory, runLog, sandboxPaths, sessionDirectory } from '../../gateway/api/folder-layout.ts';
import { fromWorkerSchema, workerArguments, workerEnvironment } from '../../gateway/api/worker.ts';
import { model, StandInGateway } from './gateway.fixture.ts';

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

export class TestWorker extends StandInGateway {
  messages: any[] = [];
  stderr = '';
  process;
  #sockets = temporaryDirectory();
  interfaceSocket = join(this.#sockets, 'ui/ui.sock');
  #server = createServer((request, response) => void this.serve(request, response));

  constructor(bundles, folder, agent?) {
    super();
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
    this.send({ type: 'configure', model, agent });
  }

  send = (message) => this.process.send(message);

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
