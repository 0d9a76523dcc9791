import type { FileHandle } from 'node:fs/promises';
import type { BlockDevice } from './devices.ts';
import { checkAndGrow, format, labelVersion, readSuperblock } from './ext4.ts';
import { mountGuarded } from './mounts.ts';
import { StorageError } from './storage-error.ts';
import { lseek } from './system-calls.ts';

const NAME = 'holdfast';
const VERSION = 1;
const MEBIBYTE = 2 ** 20;
const LEAST_BYTES = 128 * MEBIBYTE;
const FIRST_BACKUP_SUPERBLOCK = 128 * MEBIBYTE;
const SEEK_END = 2;

/** Lies just past the file system while it is being made, so that a crash then is not taken for someone's data. */
const FORMATTING = Buffer.from('holdfast is formatting this device\n');

async function usableBytes(device: FileHandle): Promise<number> {
  return (Math.floor((await lseek(device.fd, 0, SEEK_END)) / MEBIBYTE) - 1) * MEBIBYTE;
}

async function holds(device: FileHandle, expected: Buffer, offset: number): Promise<boolean> {
  return (await device.read(Buffer.alloc(expected.length), 0, expected.length, offset)).buffer.equals(expected);
}

async function formatIfBlank(device: BlockDevice, bytes: number): Promise<void> {
  const { file } = device;
  const zeros = Buffer.alloc(MEBIBYTE);
  const isBlank =
    (await holds(file, zeros, 0)) &&
    (await holds(file, zeros, bytes)) &&
    !(await readSuperblock(file, FIRST_BACKUP_SUPERBLOCK));
  if (!isBlank && !(await holds(file, FORMATTING, bytes))) return;
  if (bytes + MEBIBYTE < LEAST_BYTES)
    throw new StorageError('VolumeFull', 'The volume is too small. Give it 128Mi or more.');

  await file.write(FORMATTING, 0, FORMATTING.length, bytes);
  await file.sync();
  await format(device, bytes, `${NAME}.${VERSION}`, ['-i', '65536']);
  await file.write(zeros, 0, FORMATTING.length, bytes);
  await file.sync();
}

/** Formats the device only if it is blank, checks it, grows it to the device's size, and mounts it. */
export async function mountDisk(device: BlockDevice, target: string): Promise<void> {
  const bytes = Math.max(0, await usableBytes(device.file));
  await formatIfBlank(device, bytes);
  const found = await readSuperblock(device.file);
  const version = found && labelVersion(found.label, NAME);
  if (!found || !version) {
    throw new StorageError(
      'VolumeNotBlank',
      'The device is neither blank nor a Holdfast volume, and was left untouched. Restore a backup, or zero it.',
    );
  }
  if (version > VERSION) {
    throw new StorageError('VolumeTooNew', `The volume has version ${version}. Run a newer runtime image.`);
  }
  if (!(await checkAndGrow(device, found, bytes))) {
    throw new StorageError('VolumeDamaged', 'The volume has damage that needs a manual e2fsck, or a backup.');
  }
  await mountGuarded('ext4', device.path, target, 'errors=remount-ro');
}
