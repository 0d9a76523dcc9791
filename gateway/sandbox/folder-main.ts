// The folder program. It runs in a holder's sandbox, does one thing to their files, and exits.
import { sandboxPaths } from '../api/folder-layout.ts';
import { hasCode } from '../volume/plain-file.ts';
import { damaged, isDamage } from './damage.ts';
import { expireSessions, listDirectory, readText, removePaths, tailLines, writeTexts } from './folder-operations.ts';
import { FolderProblem, type FolderReply, type FolderRequest } from './folder-request.ts';

async function perform(request: FolderRequest): Promise<unknown> {
  switch (request.operation) {
    case 'read':
      return readText(request.path);
    case 'list':
      return listDirectory(request.path);
    case 'tail':
      return tailLines(request.path, request.offset);
    case 'write':
      return writeTexts(request.files);
    case 'remove':
      return removePaths(request.paths);
    case 'expire':
      return expireSessions(request.before);
    case 'export':
      return (await import('./folder-archive.ts')).exportArchive(process.stdout, request.agent);
    case 'import':
      return (await import('./folder-archive.ts')).importArchive(process.stdin);
  }
}

function explain(error: unknown): FolderReply {
  const { message } = error as Error;
  if (error instanceof FolderProblem) return { reason: error.reason, problem: message };
  if (hasCode(error, 'ENOSPC')) return { reason: 'FolderFull', problem: 'The folder is full. Delete files in chat.' };
  if (isDamage(error)) return explain(damaged(message));
  return { reason: 'BadRequest', problem: message };
}

process.chdir(sandboxPaths.folder);
process.once('message', (request: FolderRequest) => {
  void perform(request)
    .then((result): FolderReply => ({ result }), explain)
    .then((reply) => process.send?.(reply, () => process.exit()));
});
