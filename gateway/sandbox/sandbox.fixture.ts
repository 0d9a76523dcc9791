import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { sandboxPaths } from '../api/folder-layout.ts';
import type { ToWorker } from '../api/worker.ts';
import type { Volume } from '../volume/volume.ts';
import { Sandboxes } from './sandboxes.ts';
import { startWorker, type Worker, type WorkerOptions } from './worker.ts';

/** A stand-in worker. It runs each script that it is sent in bash, or in itself, and posts what came of it. */
const PROBE = `
const { spawnSync } = require('node:child_process');
process.on('disconnect', () => process.exit());
process.on('message', async ({ bash, javascript }) => {
  const said = bash ? spawnSync('bash', ['-c', 'exec 2>&1; ' + bash]).stdout : JSON.stringify(await eval(javascript));
  require('node:http').request({ socketPath: '${sandboxPaths.gatewaySocket}', method: 'POST' }, (r) => r.resume()).end(said);
});`;

/** Gives the path of the bundle. */
export async function buildFolderProgram(directory: string): Promise<string> {
  await build({
    entryPoints: { folder: join(import.meta.dirname, 'folder-main.ts') },
    outdir: directory,
    bundle: true,
    platform: 'node',
    format: 'cjs',
  });
  return join(directory, 'folder.js');
}

export async function probeSandboxes(volume: Volume, directory: string): Promise<Sandboxes> {
  const workerDirectory = join(directory, 'programs');
  mkdirSync(workerDirectory, { recursive: true });
  writeFileSync(join(workerDirectory, 'probe.js'), PROBE);
  return Sandboxes.prepare({
    volume,
    workerDirectory,
    folderProgram: await buildFolderProgram(workerDirectory),
    workerArguments: () => [`${sandboxPaths.worker}/probe.js`],
  });
}

export interface Probe extends Worker, AsyncDisposable {
  /** What the script printed, trimmed. */
  bash(script: string): Promise<string>;
  evaluate(javascript: string): Promise<string>;
}

export async function startProbe(
  options: Pick<WorkerOptions, 'sandboxes' | 'folder'> & Partial<WorkerOptions>,
): Promise<Probe> {
  let answer = Promise.withResolvers<string>();
  const worker = await startWorker({
    kind: 'routine',
    agents: { triage: { 'agent.md': 'Triage.', '.agents/skills/sort/SKILL.md': 'Sort.' } },
    skills: { 'general/SKILL.md': 'General.' },
    memoryBytes: 256 * 2 ** 20,
    onMessage: () => undefined,
    onRequest: (request, response) => void text(request).then((said) => (response.end(), answer.resolve(said.trim()))),
    ...options,
  });
  const ask = (message: unknown) => {
    answer = Promise.withResolvers();
    worker.send(message as ToWorker);
    return Promise.race([answer.promise, worker.exited]);
  };
  return {
    ...worker,
    bash: (bash) => ask({ bash }),
    evaluate: (javascript) => ask({ javascript }),
    [Symbol.asyncDispose]: () => worker.stop(),
  };
}
