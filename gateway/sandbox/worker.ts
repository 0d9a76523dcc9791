import { once } from 'node:events';
import { chownSync, mkdirSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { connect, type Socket } from 'node:net';
import { basename, dirname, join, relative } from 'node:path';
import type { Files } from '../../crds/agent-folder.ts';
import { sandboxPaths } from '../api/folder-layout.ts';
import { fromWorkerSchema, type FromWorker, type ToWorker, type WorkerKind } from '../api/worker.ts';
import type { Folder } from '../sealing/folder.ts';
import { mountGuarded } from '../volume/mounts.ts';
import { readMessages, writeMessage } from './channel.ts';
import { FolderView, type Contents } from './folder-view.ts';
import type { Sandboxes } from './sandboxes.ts';

export interface WorkerOptions extends Contents {
  sandboxes: Sandboxes;
  folder: Folder;
  kind: WorkerKind;
  memoryBytes: number;
  onRequest: RequestListener;
  onMessage: (message: FromWorker) => void;
}

export type WorkerExit = 'Stopped' | 'Exited' | 'OutOfMemory' | 'FolderLost' | 'BadMessage';

export interface Worker {
  /** Resolves once its processes are gone and its lease is released. It never rejects. */
  readonly exited: Promise<WorkerExit>;
  send(message: ToWorker): void;
  stop(): Promise<void>;
  /** Chat only, after `ready`. */
  connectUi(): Promise<Socket>;
  /** Replaces the definitions and skills that it sees. */
  refresh(agents: Record<string, Files>, skills: Files): Promise<void>;
}

const MAX_MESSAGE_BYTES = 64 * 1024;
const MAX_CONNECTIONS = 64;
const STOP_GRACE_MS = 2000;
const SOCKETS = dirname(sandboxPaths.gatewaySocket);
const INTERFACE_SOCKET = relative(SOCKETS, sandboxPaths.interfaceSocket);

async function serveSocket(sockets: string, options: WorkerOptions, undo: AsyncDisposableStack): Promise<void> {
  const { uid } = options.folder;
  mkdirSync(sockets);
  if (options.kind === 'chat') {
    const settings = `size=16k,nr_inodes=8,mode=0700,uid=${uid},gid=${uid}`;
    await mountGuarded('tmpfs', 'interface', join(sockets, dirname(INTERFACE_SOCKET)), settings);
  }
  // Connections are few and the worker's own, so none is closed under a request that it is about to send.
  const server = createServer({ keepAliveTimeout: 0 }, options.onRequest);
  server.maxConnections = MAX_CONNECTIONS;
  const path = join(sockets, basename(sandboxPaths.gatewaySocket));
  await once(server.listen(path), 'listening');
  undo.defer(() => server.close().closeAllConnections());
  chownSync(path, uid, uid);
}

/** Node starts while the folder is still opening. A worker touches no file until it is sent its first message. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const { sandboxes, folder, kind, memoryBytes } = options;
  await using undo = new AsyncDisposableStack();
  const opening = folder.open();
  const openedOrNot = opening.catch(() => undefined);
  undo.defer(async () => (await openedOrNot)?.release());

  const directory = undo.use(await sandboxes.directory()).path;
  const sockets = join(directory, 'sockets');
  const view = await FolderView.create(directory, kind, options);
  await serveSocket(sockets, options, undo);
  const sandbox = await sandboxes.launch({
    uid: folder.uid,
    memoryBytes,
    directory,
    mounts: [
      ...['--ro-bind', sandboxes.workerDirectory, sandboxPaths.worker],
      ...['--bind', sockets, SOCKETS, '--bind', view.path, sandboxPaths.folder],
    ],
    nodeArguments: sandboxes.workerArguments(kind),
  });
  let cause: WorkerExit | undefined;
  let refreshed: Promise<unknown> = Promise.resolve();
  const end = (why: WorkerExit) => {
    cause ??= why;
    sandbox.kill();
  };
  undo.defer(async () => {
    end('Stopped');
    await Promise.allSettled([sandbox.ended, refreshed]);
  });

  const lease = await opening;
  if (kind === 'chat') await folder.makeRoom();
  await view.attach(lease.path, folder.uid);
  lease.lost.throwIfAborted();
  const onLost = () => end('FolderLost');
  lease.lost.addEventListener('abort', onLost);
  undo.defer(() => lease.lost.removeEventListener('abort', onLost));

  const onMessage = (message: unknown) => {
    const { data } = fromWorkerSchema.safeParse(message);
    if (data) options.onMessage(data);
    else end('BadMessage');
  };
  readMessages(sandbox.channel, MAX_MESSAGE_BYTES, onMessage, () => end('BadMessage'));

  const steps = undo.move();
  const exited = (async (): Promise<WorkerExit> => {
    const ending = await sandbox.ended.catch(() => undefined);
    const why = (cause ??= ending?.outOfMemory ? 'OutOfMemory' : 'Exited');
    // If the folder could not be locked, it goes on saying that it is open.
    await steps.disposeAsync().catch(() => undefined);
    return why;
  })();

  return {
    exited,
    send: (message) => writeMessage(sandbox.channel, message),
    async stop() {
      cause ??= 'Stopped';
      sandbox.channel.end();
      const timer = setTimeout(() => sandbox.kill(), STOP_GRACE_MS);
      await exited;
      clearTimeout(timer);
    },
    async connectUi() {
      const socket = connect(join(sockets, INTERFACE_SOCKET));
      await once(socket, 'connect');
      return socket;
    },
    refresh(agents, skills) {
      const done = refreshed.then(async () => {
        if (cause) return;
        await view.show({ agents, skills });
        await view.attach(lease.path, folder.uid);
      });
      refreshed = done.catch(() => undefined);
      return done;
    },
  };
}
