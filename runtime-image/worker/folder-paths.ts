import { basename, dirname } from 'node:path';
import { agentsDirectory, chatSessionDirectory, inSandbox, sessionDirectory } from '../../gateway/api/folder-layout.ts';

/** The agent whose directory a session works in, if any. */
export function agentAt(cwd: string | undefined): string | undefined {
  return cwd !== undefined && dirname(cwd) === inSandbox(agentsDirectory) ? basename(cwd) : undefined;
}

/** Takes the place of dsh's own naming, which gives different directories the same name. */
export function logDirectoryFor(cwd: string | undefined): string {
  const agent = agentAt(cwd);
  return inSandbox(agent === undefined ? chatSessionDirectory : sessionDirectory(agent));
}
