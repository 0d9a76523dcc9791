// The kernel's own encryption, policy version 2. Layouts are from linux/fscrypt.h.
import { constants } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { deriveFromFolderKey } from '../api/folder-key.ts';
import { hasCode } from '../volume/plain-file.ts';
import { whenFree } from '../volume/retry.ts';
import { StorageError } from '../volume/storage-error.ts';
import { ioctl } from '../volume/system-calls.ts';
import type { SealedDirectory, Sealing, Unlocked } from './sealing.ts';

const ADD_KEY = 0xc0506617;
const REMOVE_KEY = 0xc0406618;
const KEY_STATUS = 0xc080661a;
const SET_POLICY = 0x800c6613;
const GET_POLICY = 0xc0096616;
const BY_IDENTIFIER = 2;
const STATUS_ABSENT = 1;
const KEY_BYTES = 64;

/** AES-256-XTS for contents, AES-256-CTS for names, and names padded to 32 bytes. */
function policyFor(identifier: Buffer): Buffer {
  return Buffer.concat([Buffer.from([2, 1, 4, 3, 0, 0, 0, 0]), identifier]);
}

function keyRequest(bytes: number, identifier?: Buffer): Buffer {
  const request = Buffer.alloc(bytes);
  request.writeUInt32LE(BY_IDENTIFIER, 0);
  identifier?.copy(request, 8);
  return request;
}

function openDirectory(path: string): Promise<FileHandle> {
  return open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
}

async function addKey({ path, folderKey }: SealedDirectory): Promise<Buffer> {
  await using fileSystem = await openDirectory(dirname(path));
  const request = keyRequest(80 + KEY_BYTES);
  request.writeUInt32LE(KEY_BYTES, 40);
  deriveFromFolderKey(folderKey, 'fscrypt', KEY_BYTES).copy(request, 80);
  try {
    await ioctl(fileSystem.fd, ADD_KEY, request);
    return Buffer.from(request.subarray(8, 24));
  } catch (cause) {
    if (!hasCode(cause, 'EOPNOTSUPP', 'ENOTTY')) throw cause;
    throw new StorageError('SealingUnavailable', 'The guest kernel lacks fscrypt. Use sealing: gocryptfs.', cause);
  } finally {
    request.fill(0);
  }
}

/** Removal succeeds while a file is open, and leaves that file readable. Only the status tells. */
async function removeKey({ path }: SealedDirectory, identifier: Buffer): Promise<void> {
  await using fileSystem = await openDirectory(dirname(path));
  await whenFree(async () => {
    await ioctl(fileSystem.fd, REMOVE_KEY, keyRequest(64, identifier)).catch((error: unknown) => {
      // It also syncs, which a file system that has failed refuses.
      if (!hasCode(error, 'EROFS', 'EIO', 'ENOSPC')) throw error;
    });
    const status = keyRequest(128, identifier);
    await ioctl(fileSystem.fd, KEY_STATUS, status);
    if (status.readUInt32LE(64) !== STATUS_ABSENT) {
      throw Object.assign(new Error('A file of the folder is still open.'), { code: 'EBUSY' });
    }
  });
}

async function initialize(sealed: SealedDirectory): Promise<void> {
  const identifier = await addKey(sealed);
  try {
    await using directory = await openDirectory(sealed.path);
    await ioctl(directory.fd, SET_POLICY, policyFor(identifier));
  } finally {
    await removeKey(sealed, identifier);
  }
}

async function hasPolicy(path: string, policy: Buffer): Promise<boolean> {
  await using directory = await openDirectory(path);
  const found = Buffer.alloc(8 + policy.length);
  found.writeUInt32LE(policy.length);
  await ioctl(directory.fd, GET_POLICY, found);
  return found.subarray(8).equals(policy);
}

async function unlock(sealed: SealedDirectory): Promise<Unlocked> {
  const identifier = await addKey(sealed);
  const lock = () => removeKey(sealed, identifier);
  // The host could put a plain directory here, or one under its own key. Below it, the kernel checks.
  if (await hasPolicy(sealed.path, policyFor(identifier)).catch(() => false)) return { path: sealed.path, lock };
  await lock();
  throw new StorageError('FolderDamaged', 'The folder is not sealed with this key.');
}

export const fscrypt: Sealing = {
  name: 'fscrypt',
  formatOptions: ['-O', 'encrypt'],
  mountOptions: [],
  initialize,
  unlock,
};
