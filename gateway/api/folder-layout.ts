// Where things lie in a holder's folder and in a worker's sandbox. Workers import this file, so it stays free of zod.
import { createHash } from 'node:crypto';

/** Absolute paths inside the sandbox. */
export const sandboxPaths = {
  folder: '/folder',
  /** Private to the worker, in memory, and gone when it stops. Also its home. */
  scratch: '/tmp',
  gatewaySocket: '/run/holdfast/gateway.sock',
  /** Chat only. The worker creates the socket, so it must be able to write to the directory. */
  interfaceSocket: '/run/holdfast/ui/ui.sock',
  /** The build's dist/worker, read-only. */
  worker: '/opt/holdfast/worker',
} as const;

// Everything below is relative to the root of the folder.

export const agentsDirectory = 'agents';
export const skillsDirectory = 'skills';
export const sessionsDirectory = 'sessions';
/** Where chat keeps files that belong to no agent. The root of the folder is read-only in a worker. */
export const filesDirectory = 'files';

/** The entries of an agent's directory that its runs may write to. */
export const writableEntries = ['state', 'runs'] as const;

export function agentDirectory(agent: string): string {
  return `${agentsDirectory}/${agent}`;
}

/** Conversations that belong to no agent. No agent's directory has this name: theirs end in a digest. */
export const chatSessionDirectory = `${sessionsDirectory}/chat`;

/** Readable, and kept apart by a digest, since "a b", "a-b" and "A-b" share a slug. */
export function sessionDirectory(agent: string): string {
  const slug = agent
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 40)
    .replace(/^-|-$/g, '');
  const digest = createHash('sha256').update(agent).digest('hex').slice(0, 32);
  return `${sessionsDirectory}/${slug || 'agent'}-${digest}`;
}

/** A run's id is its session's id and the name of the directory that holds its log. */
export const runIdPattern = /^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$/;

/** Append-only JSON lines; transcript.ts reads them. Retention removes the whole directory that holds the file. */
export function runLog(agent: string, runId: string): string {
  if (!runIdPattern.test(runId)) throw new Error(`${JSON.stringify(runId)} is not a run id`);
  return `${sessionDirectory(agent)}/${runId}/session.jsonl`;
}

/** The absolute path, inside the sandbox, of a path relative to the folder. */
export function inSandbox(path: string): string {
  return `${sandboxPaths.folder}/${path}`;
}

/** Whether a path is relative and plain: no empty part, no `.` and no `..`. */
export function isInside(path: string): boolean {
  return !path.includes('\0') && path.split('/').every((part) => !['', '.', '..'].includes(part));
}
