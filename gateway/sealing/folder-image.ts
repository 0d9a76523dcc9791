// A folder is a sparse file with an ext4 file system of its own, so the kernel holds it to its size and inodes.
//
//   ballast, spare/  see volume/space.ts
//   unlocked         see gocryptfs-repair.ts
//   sealed/format    the layout's version; reading it also proves the key
//   sealed/files/    what the holder sees
import { constants, mkdirSync, rmdirSync } from 'node:fs';
import { chown, mkdir, open, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { claimImage, type Devices } from '../volume/devices.ts';
import { checkAndGrow, format, isWorthGrowing, labelVersion, readSuperblock } from '../volume/ext4.ts';
import { mountGuarded, unmountAndRemove } from '../volume/mounts.ts';
import { createPlainFile, hasCode, openPlainFile, renameDurably } from '../volume/plain-file.ts';
import { volumeFull, type Share, type Space } from '../volume/space.ts';
import { StorageError } from '../volume/storage-error.ts';
import { syncfs } from '../volume/system-calls.ts';
import type { SealedDirectory, Sealing } from './sealing.ts';

const VERSION = 1;
const FORMAT = `holdfast folder ${VERSION}\n`;
const FORMAT_OPTIONS = ['-i', '8192', '-J', 'size=4'];
const ROOM_TO_CREATE_BYTES = 8 * 2 ** 20;

export interface FolderImage {
  path: string;
  /** A free path in memory, for its mounts. */
  mounts: string;
  folderKey: Uint8Array;
  uid: number;
  limitBytes: number;
  sealing: Sealing;
  devices: Devices;
  space: Space;
}

export interface OpenImage extends Omit<Share, 'release'> {
  files: string;
  flush: () => Promise<void>;
  /** Resolves when the key is gone and the kernel has let go of the image. */
  lock(): Promise<void>;
}

function sealedDirectory({ mounts, folderKey, uid, devices }: FolderImage): SealedDirectory {
  return { path: join(mounts, 'image/sealed'), mountPoint: join(mounts, 'plain'), folderKey, uid, devices };
}

function damaged(cause?: unknown): StorageError {
  return new StorageError('FolderDamaged', 'The folder is damaged, or has another key. Restore a backup.', cause);
}

async function mountImage(image: FolderImage, undo: AsyncDisposableStack, device: { path: string }): Promise<void> {
  const target = join(image.mounts, 'image');
  mkdirSync(image.mounts, { recursive: true, mode: 0o711 });
  undo.defer(async () => {
    await unmountAndRemove(target);
    rmdirSync(image.mounts);
    await (await claimImage(image.path)).close();
  });
  const options = ['discard', 'noinit_itable', 'errors=remount-ro', ...image.sealing.mountOptions];
  await mountGuarded('ext4', device.path, target, options.join());
}

export async function createImage(final: FolderImage): Promise<void> {
  const image = { ...final, path: `${final.path}.new` };
  const { sealing, uid } = image;
  const bytes = image.space.folderBytes(image.limitBytes);
  image.space.require(ROOM_TO_CREATE_BYTES);
  await rm(image.path, { force: true });
  await (await createPlainFile(image.path)).close();
  {
    await using undo = new AsyncDisposableStack();
    {
      await using file = await claimImage(image.path);
      await file.truncate(bytes);
      await using device = await image.devices.attach(file);
      await format(device, bytes, `${sealing.name}.${VERSION}`, [...FORMAT_OPTIONS, ...sealing.formatOptions]);
      await mountImage(image, undo, device);
    }
    const sealed = sealedDirectory(image);
    await mkdir(sealed.path, 0o700);
    await chown(sealed.path, uid, uid);
    await sealing.initialize(sealed);
    const plain = await sealing.unlock(sealed, () => undefined);
    undo.defer(() => plain.lock());
    await writeFile(join(plain.path, 'format'), FORMAT, { mode: 0o400 });
    await mkdir(join(plain.path, 'files'), 0o700);
    await chown(join(plain.path, 'files'), uid, uid);
  }
  await using written = await claimImage(image.path);
  await written.sync();
  await renameDurably(image.path, final.path);
}

async function checkAndMount(image: FolderImage, file: FileHandle, undo: AsyncDisposableStack): Promise<void> {
  const found = await readSuperblock(file);
  const version = found && labelVersion(found.label, image.sealing.name);
  if (!found) throw damaged();
  if (!version) throw new StorageError('FolderDamaged', `The folder was not sealed with ${image.sealing.name}.`);
  if (version > VERSION) {
    throw new StorageError('FolderTooNew', `The folder has version ${version}. Run a newer runtime image.`);
  }
  const bytes = image.space.folderBytes(image.limitBytes);
  const grows = isWorthGrowing(found.bytes, bytes);
  if (grows) await file.truncate(bytes);
  await using device = await image.devices.attach(file);
  if ((grows || found.hasErrors) && !(await checkAndGrow(device, found, bytes))) throw damaged();
  await mountImage(image, undo, device);
}

async function flush(image: FolderImage): Promise<void> {
  await using root = await open(join(image.mounts, 'image'), constants.O_DIRECTORY);
  await syncfs(root.fd);
}

export async function openImage(image: FolderImage, onLost: () => void): Promise<OpenImage> {
  if (image.space.exhausted) throw volumeFull();
  await using undo = new AsyncDisposableStack();
  try {
    {
      await using file = await claimImage(image.path).catch((cause: unknown) => {
        throw hasCode(cause, 'ENOENT') ? new StorageError('FolderMissing', 'The folder is not on this volume.') : cause;
      });
      await checkAndMount(image, file, undo);
    }
    const { release, ...share } = await image.space.govern(
      image.path,
      join(image.mounts, 'image'),
      image.limitBytes,
      onLost,
    );
    undo.defer(release);
    const plain = await image.sealing.unlock(sealedDirectory(image), onLost);
    undo.defer(() => plain.lock());
    await using marker = await openPlainFile(join(plain.path, 'format'), constants.O_RDONLY);
    const { buffer, bytesRead } = await marker.read(Buffer.alloc(64));
    if (buffer.toString('utf8', 0, bytesRead) !== FORMAT) throw damaged();
    const steps = undo.move();
    return { ...share, files: join(plain.path, 'files'), flush: () => flush(image), lock: () => steps.disposeAsync() };
  } catch (cause) {
    throw cause instanceof StorageError || hasCode(cause, 'EAGAIN', 'ENOMEM', 'EMFILE') ? cause : damaged(cause);
  }
}
