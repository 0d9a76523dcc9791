import { basename, dirname } from 'node:path';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import pLimit from 'p-limit';
import { sandboxPaths } from '../api/folder-layout.ts';
import type { Folder } from '../sealing/folder.ts';
import { readMessages, writeMessage } from './channel.ts';
import {
  FolderProblem,
  IMPORT_DIRECTORY,
  type FolderEntry,
  type FolderReply,
  type FolderRequest,
  type FolderResults,
} from './folder-request.ts';
import type { Sandbox, Sandboxes } from './sandboxes.ts';

const PROGRAMS = '/opt/holdfast/gateway';
const MEMORY_BYTES = 256 * 2 ** 20;
const MAX_REPLY_BYTES = 16 * 2 ** 20;
const PROGRAMS_AT_ONCE = 3;

/** A holder's files, reached only from inside their sandbox. Paths are relative to the folder. */
export class FolderFiles {
  readonly #sandboxes: Sandboxes;
  readonly #folder: Folder;
  readonly #limit = pLimit(PROGRAMS_AT_ONCE);
  readonly #oneImport = pLimit(1);

  constructor(sandboxes: Sandboxes, folder: Folder) {
    this.#sandboxes = sandboxes;
    this.#folder = folder;
  }

  /** Undefined if there is no such file. */
  read(path: string): Promise<string | undefined> {
    return this.#run({ operation: 'read', path });
  }

  list(path: string): Promise<FolderEntry[]> {
    return this.#run({ operation: 'list', path });
  }

  /** Whole lines from a byte offset. A file that does not exist yet has none. */
  tail(path: string, offset: number): Promise<FolderResults['tail']> {
    return this.#run({ operation: 'tail', path, offset });
  }

  write(files: Record<string, string>): Promise<void> {
    return this.#run({ operation: 'write', files });
  }

  remove(paths: string[]): Promise<void> {
    return this.#run({ operation: 'remove', paths });
  }

  /** Removes sessions last written before `before`, and says how many. */
  expireSessions(before: number): Promise<number> {
    return this.#run({ operation: 'expire', before });
  }

  /** State, runs and sessions; of one agent, if named. The stream ends without an error only if all was read. */
  exportArchive(agent?: string): Promise<Readable> {
    const archive = new PassThrough();
    // A failure can come before the caller listens. It is kept in `errored`.
    archive.on('error', () => undefined);
    return new Promise((resolve, reject) => {
      this.#run({ operation: 'export', agent }, (sandbox) => {
        const stdout = sandbox.stdout as Readable;
        archive.once('close', () => stdout.destroy());
        stdout.pipe(archive, { end: false });
        resolve(archive);
        return stdout;
      }).then(
        () => archive.end(),
        (error: Error) => {
          archive.destroy(error);
          reject(error);
        },
      );
    });
  }

  /** Replaces no file, and adds none unless the whole archive is sound. */
  importArchive(archive: Readable): Promise<FolderResults['import']> {
    const cut = finished(archive).then(
      () => false,
      () => true,
    );
    return this.#oneImport(async () => {
      try {
        return await this.#run({ operation: 'import' }, (sandbox) => {
          // Ending its input instead could pass for the end of the archive.
          void cut.then((wasCut) => wasCut && sandbox.kill());
          archive.pipe(sandbox.stdin as Writable);
          return undefined;
        });
      } catch (error) {
        await this.remove([IMPORT_DIRECTORY]).catch(() => undefined);
        throw error;
      }
    });
  }

  /** `connect` joins the sandbox's streams to the caller's, and gives the one that must be drained, if any. */
  #run<Request extends FolderRequest>(
    request: Request,
    connect?: (sandbox: Sandbox) => Readable | undefined,
  ): Promise<FolderResults[Request['operation']]> {
    return this.#limit(async () => {
      await using undo = new AsyncDisposableStack();
      const lease = undo.adopt(await this.#folder.open(), (held) => held.release());
      const { folderProgram } = this.#sandboxes;
      const sandbox = await this.#sandboxes.launch({
        uid: this.#folder.uid,
        memoryBytes: MEMORY_BYTES,
        directory: undo.use(await this.#sandboxes.directory()).path,
        mounts: ['--ro-bind', dirname(folderProgram), PROGRAMS, '--bind', lease.path, sandboxPaths.folder],
        nodeArguments: ['--disable-sigusr1', '--max-semi-space-size=4', `${PROGRAMS}/${basename(folderProgram)}`],
        streams: connect !== undefined,
      });
      const kill = () => {
        sandbox.kill();
        sandbox.stdout?.destroy();
      };
      lease.lost.addEventListener('abort', kill);
      undo.defer(() => lease.lost.removeEventListener('abort', kill));
      if (lease.lost.aborted) kill();

      let reply: FolderReply | undefined;
      readMessages(sandbox.channel, MAX_REPLY_BYTES, (message) => (reply = message as FolderReply), kill);
      writeMessage(sandbox.channel, request);
      const output = connect?.(sandbox);
      const [, , drained] = await Promise.allSettled([
        sandbox.ended,
        finished(sandbox.channel, { writable: false }),
        output && finished(output, { writable: false }),
      ]);
      if (reply && 'problem' in reply) throw new FolderProblem(reply.reason, reply.problem);
      if (!reply || drained.status === 'rejected') throw new Error('Work on the folder was interrupted. Try again.');
      if (request.operation === 'import') await lease.flush();
      return reply.result as FolderResults[Request['operation']];
    });
  }
}
