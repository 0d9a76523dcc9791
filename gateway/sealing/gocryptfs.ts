// Master-key mode: there is no configuration file for the host to edit, and no password to stretch.
import { spawn, type ChildProcess } from 'node:child_process';
import { open } from 'node:fs/promises';
import { deriveFromFolderKey } from '../api/folder-key.ts';
import { mountGuarded, unmountAndRemove } from '../volume/mounts.ts';
import { StorageError } from '../volume/storage-error.ts';
import { mendDirectories, noteState, wasInterrupted, writeDirectoryIv } from './gocryptfs-repair.ts';
import type { SealedDirectory, Sealing, Unlocked } from './sealing.ts';

/**
 * gocryptfs never syncs a directory's IV, without which no name in it can be read. Allocated at once, the IV reaches
 * the disk before anything that is synced after it.
 */
const mountOptions = ['nodelalloc', 'data_err=abort'];

function initialize({ path, uid }: SealedDirectory): Promise<void> {
  return writeDirectoryIv(path, uid);
}

/** The gateway mounts, so that gocryptfs, which parses the host's bytes, runs as the holder with no capabilities. */
async function mountAndServe({ path, mountPoint, uid, devices }: SealedDirectory) {
  await using fuse = await open(devices.fuse, 'r+');
  const options = `fd=${fuse.fd},rootmode=40000,user_id=${uid},group_id=${uid},allow_other,default_permissions`;
  await mountGuarded('fuse.gocryptfs', 'folder', mountPoint, `${options},max_read=131072`);
  const server: ChildProcess = spawn(
    'setpriv',
    [
      ...[`--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', '--no-new-privs', '--pdeathsig=KILL'],
      ...['gocryptfs', '-fg', '-nosyslog', '-masterkey=stdin', path, '/dev/fd/3'],
    ],
    // Its warnings name files, so they go nowhere.
    {
      cwd: '/',
      env: { PATH: '/usr/bin:/bin', GOMAXPROCS: '2', GOGC: '50' },
      stdio: ['pipe', 'pipe', 'ignore', fuse.fd],
    },
  );
  const ended = new Promise<void>((resolve) => server.once('error', () => resolve()).once('exit', () => resolve()));
  const ready = new Promise<void>((resolve) => {
    let said = '';
    server.stdout?.on('data', (chunk: Buffer) => {
      said = said.slice(-64) + chunk.toString();
      if (said.includes('mounted and ready')) resolve();
    });
  });
  return { server, ended, ready };
}

async function unlock(directory: SealedDirectory, onLost: () => void): Promise<Unlocked> {
  if (await wasInterrupted(directory)) await mendDirectories(directory.path, directory.uid);
  const { server, ended, ready } = await mountAndServe(directory);
  server.stdin?.on('error', () => undefined);
  server.stdin?.end(`${deriveFromFolderKey(directory.folderKey, 'gocryptfs').toString('hex')}\n`);
  let locking = false;
  const lock = async () => {
    locking = true;
    // It caches nothing: each write that it has answered is already in the file system below.
    server.kill('SIGKILL');
    await ended;
    await unmountAndRemove(directory.mountPoint);
  };
  if (!(await Promise.race([ready.then(() => true), ended]))) {
    await lock();
    throw server.exitCode === 127 || server.pid === undefined
      ? new StorageError('SealingUnavailable', 'gocryptfs or setpriv is not installed.')
      : new StorageError('FolderDamaged', `gocryptfs refused the folder, with status ${server.exitCode}.`);
  }
  let lost = false;
  void ended.then(() => (lost = !locking) && onLost());
  if (!lost) await noteState(directory, 'unlocked');
  const lockAndNote = async () => {
    await lock();
    if (!lost) await noteState(directory, 'locked');
  };
  return { path: directory.mountPoint, lock: lockAndNote };
}

export const gocryptfs: Sealing = { name: 'gocryptfs', formatOptions: [], mountOptions, initialize, unlock };
