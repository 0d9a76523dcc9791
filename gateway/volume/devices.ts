import { chownSync, constants, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { open, stat, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { openPlainFile } from './plain-file.ts';
import { whenFree } from './retry.ts';
import { flock, ioctl, mknod } from './system-calls.ts';

/** Owns the block nodes, so that the programs that parse the host's bytes need not run as root. */
export const DISK_TOOL_UID = 65534;

const LOOP_CTL_GET_FREE = 0x4c82;
const LOOP_CONFIGURE = 0x4c0a;
const LOOP_AUTOCLEAR = 4;
const LOOP_DIRECT_IO = 16;
const LOCK_OR_FAIL = 2 | 4;

/** Dispose of it once mounted: a loop device then lasts exactly as long as the mount, even through a crash. */
export interface BlockDevice extends AsyncDisposable {
  path: string;
  file: FileHandle;
}

function deviceNumber(major: number, minor: number): number {
  return (minor & 0xff) + major * 0x100 + (minor >> 8) * 0x100000;
}

/** Opens a file once no loop device has it. A loop device that is given this handle inherits the lock. */
export async function claimImage(path: string): Promise<FileHandle> {
  const file = await openPlainFile(path, constants.O_RDWR);
  try {
    await whenFree(() => flock(file.fd, LOCK_OR_FAIL));
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Our own device nodes. A container's /dev has no FUSE under Kata, and never gains new loop devices. */
export class Devices {
  readonly fuse: string;
  readonly #loopControl: string;
  readonly #directory: string;
  #made = 0;

  private constructor(directory: string) {
    this.#directory = directory;
    this.fuse = join(directory, 'fuse');
    this.#loopControl = join(directory, 'loop-control');
  }

  static async create(directory: string): Promise<Devices> {
    const devices = new Devices(directory);
    mkdirSync(directory, { mode: 0o711 });
    await mknod(devices.fuse, constants.S_IFCHR | 0o600, deviceNumber(10, 229));
    await mknod(devices.#loopControl, constants.S_IFCHR | 0o600, deviceNumber(10, 237));
    return devices;
  }

  /** A block device, or a plain file that stands in for one. */
  async open(path: string): Promise<BlockDevice> {
    const found = await stat(path);
    if (!found.isBlockDevice()) {
      await using image = await claimImage(path);
      return await this.attach(image);
    }
    // The last container's mounts may still be going away.
    await (await whenFree(() => open(path, constants.O_RDONLY | constants.O_EXCL))).close();
    return this.#node(found.rdev);
  }

  async attach(image: FileHandle): Promise<BlockDevice> {
    const configuration = Buffer.alloc(304);
    configuration.writeUInt32LE(image.fd, 0);
    configuration.writeUInt32LE(4096, 4);
    configuration.writeUInt32LE(LOOP_AUTOCLEAR | LOOP_DIRECT_IO, 60);
    await using control = await open(this.#loopControl, 'r+');
    // Someone else may take the free device first.
    return await whenFree(async () => {
      const index = await ioctl(control.fd, LOOP_CTL_GET_FREE, null);
      const [major = 0, minor = 0] = readFileSync(`/sys/block/loop${index}/dev`, 'utf8').split(':').map(Number);
      const device = await this.#node(deviceNumber(major, minor));
      try {
        await ioctl(device.file.fd, LOOP_CONFIGURE, configuration);
        return device;
      } catch (error) {
        await device[Symbol.asyncDispose]();
        throw error;
      }
    });
  }

  async #node(number: number): Promise<BlockDevice> {
    const path = join(this.#directory, `block-${++this.#made}`);
    await mknod(path, constants.S_IFBLK | 0o600, number);
    chownSync(path, DISK_TOOL_UID, DISK_TOOL_UID);
    const file = await open(path, 'r+').catch((error: NodeJS.ErrnoException) => {
      rmSync(path);
      // A loop device refuses to open while it is being cleared.
      throw error.code === 'ENXIO' ? Object.assign(error, { code: 'EBUSY' }) : error;
    });
    return {
      path,
      file,
      async [Symbol.asyncDispose]() {
        rmSync(path);
        await file.close();
      },
    };
  }
}
