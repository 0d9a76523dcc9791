// Where the file tools may go. The sandbox's mounts are the boundary; this keeps the model out of what a process
// needs but a model does not (/proc, its own log), and gives it a reason in place of an errno.
import { relative } from 'node:path';
import {
  agentDirectory,
  agentsDirectory,
  filesDirectory,
  inSandbox,
  sandboxPaths,
  skillsDirectory,
  writableEntries,
} from '../../gateway/api/folder-layout.ts';
import type { WorkerKind } from '../../gateway/api/worker.ts';
import { logDirectoryFor } from '../worker/folder-paths.ts';

export type Access = 'read' | 'write';

/** The file tools, with the argument that names the place. */
export const fileTools = new Map<string, { argument: string; access: Access }>([
  ['read', { argument: 'file_path', access: 'read' }],
  ['write', { argument: 'file_path', access: 'write' }],
  ['edit', { argument: 'file_path', access: 'write' }],
  ['glob', { argument: 'path', access: 'read' }],
  ['grep', { argument: 'path', access: 'read' }],
]);

export function isWithin(directory: string, path: string): boolean {
  return path === directory || path.startsWith(`${directory}/`);
}

const outputsOf = (agentPath: string) => writableEntries.map((entry) => `${agentPath}/${entry}`);

/** Why `path`, which must be absolute and free of links, is out of bounds; undefined if it is not. */
export function fenceRefusal(kind: WorkerKind, cwd: string, access: Access, path: string): string | undefined {
  const within = (...directories: string[]) => directories.some((directory) => isWithin(directory, path));

  if (kind === 'routine') {
    if (access === 'read') {
      if (within(cwd, inSandbox(skillsDirectory), logDirectoryFor(cwd))) return undefined;
      return `${path} is outside this agent's folder.`;
    }
    if (within(...outputsOf(cwd))) return undefined;
    return `${path} cannot be written. A run writes under state/ and runs/ only.`;
  }

  if (!within(sandboxPaths.folder, sandboxPaths.scratch)) return `${path} is outside the holder's folder.`;
  if (access === 'read') return undefined;
  const [agent = ''] = relative(inSandbox(agentsDirectory), path).split('/');
  if (within(sandboxPaths.scratch, inSandbox(filesDirectory), ...outputsOf(inSandbox(agentDirectory(agent)))))
    return undefined;
  if (within(inSandbox(agentsDirectory), inSandbox(skillsDirectory))) {
    return `${path} is read-only. Propose changes to agents and skills with the agents tool.`;
  }
  return `${path} cannot be written. Keep files under ${inSandbox(filesDirectory)}.`;
}
