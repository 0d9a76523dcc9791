// On the disk, a holder has one directory, named by their key. Where it lies says how far a move has come, so that each
// step of a move is one rename:  <presence>/<key in hex>/{folder, journal, ledger-…}
import { mkdirSync, realpathSync } from 'node:fs';
import { chmod, lstat, mkdir, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { publicKeyBytes } from '../../egress/keys/signing-key.ts';
import { deriveFromFolderKey } from '../api/folder-key.ts';
import { allocatedBytes, Folder } from '../sealing/folder.ts';
import { fscrypt } from '../sealing/fscrypt.ts';
import { gocryptfs } from '../sealing/gocryptfs.ts';
import type { SealingName } from '../sealing/sealing.ts';
import { Devices } from './devices.ts';
import { mountDisk } from './disk.ts';
import { readCopy, writeCopy } from './holder-copy.ts';
import { detach, listMounts, mountPrivateMemory } from './mounts.ts';
import { hasCode, ifPresent, renameDurably, syncDirectory } from './plain-file.ts';
import { Space } from './space.ts';
import { StorageError } from './storage-error.ts';

export interface VolumeOptions {
  /** A block device, or a plain file that stands in for one. */
  device: string;
  /** An empty directory that anyone may traverse. The disk and all memory mounts go below it. */
  mountPoint: string;
  sealing: SealingName;
}

/** A move takes the source from `present` through `frozen` to `moved`, and the target through `arrived` to `present`. */
export type Presence = 'absent' | (typeof places)[number];

/** The first that has the holder counts: a copy may come back to a pod that holds its tombstone. */
const places = ['present', 'frozen', 'arrived', 'moved'] as const;
/** Copies that are still arriving, and directories that are being deleted. */
const SCRAP = 'scrap';
const MEMORY_NAME = 'holdfast';
const FIRST_UID = 1_000_000;
const UID_COUNT = 2 ** 30;

/** Files keep their owner through restarts and moves, and nobody without the key can aim for another's uid. */
export function uidOf(folderKey: Uint8Array): number {
  return FIRST_UID + (deriveFromFolderKey(folderKey, 'uid', 4).readUInt32BE() % UID_COUNT);
}

export async function mountVolume(options: VolumeOptions): Promise<Volume> {
  mkdirSync(options.mountPoint, { recursive: true });
  const root = realpathSync(options.mountPoint);
  const ours = () => listMounts().findLast(({ path, source }) => path === root && source === MEMORY_NAME);
  // Locks what a crashed gateway left open: its processes died with it, and a key goes with its file system.
  while (ours()) await detach(root);
  await mountPrivateMemory(MEMORY_NAME, root);
  try {
    if (!ours()?.options.includes('nosymfollow')) {
      throw new StorageError('SandboxUnavailable', 'The guest kernel is older than Linux 5.10.');
    }
    const devices = await Devices.create(join(root, 'devices'));
    await using device = await devices.open(options.device).catch((cause: unknown) => {
      throw hasCode(cause, 'ENOENT') ? new StorageError('VolumeMissing', `There is no ${options.device}.`) : cause;
    });
    await mountDisk(device, join(root, 'disk'));
    await preparePlaces(join(root, 'disk'));
    return new Volume({ ...options, mountPoint: root }, devices);
  } catch (error) {
    await detach(root);
    throw error;
  }
}

async function preparePlaces(disk: string): Promise<void> {
  await chmod(disk, 0o700);
  await rm(join(disk, SCRAP), { recursive: true, force: true });
  for (const place of [...places, SCRAP]) {
    const found = await ifPresent(lstat(join(disk, place)));
    if (!found) await mkdir(join(disk, place), 0o700);
    else if (!found.isDirectory()) throw new StorageError('VolumeDamaged', `The volume's ${place} is not a directory.`);
  }
  await syncDirectory(disk);
}

export class Volume {
  /** Memory, private to the gateway. */
  readonly memory: string;
  readonly #options: VolumeOptions;
  readonly #devices: Devices;
  readonly #disk: string;
  readonly #space: Space;
  readonly #folders = new Map<Folder, string>();
  #names = 0;

  constructor(options: VolumeOptions, devices: Devices) {
    this.memory = options.mountPoint;
    this.#options = options;
    this.#devices = devices;
    this.#disk = join(this.memory, 'disk');
    this.#space = new Space(this.#disk);
  }

  async holders(): Promise<{ key: string; presence: Presence }[]> {
    const found = new Map<string, Presence>();
    for (const place of places.toReversed()) {
      for (const name of await readdir(join(this.#disk, place))) {
        if (/^[0-9a-f]{64}$/.test(name)) found.set(`ed25519:${Buffer.from(name, 'hex').toString('base64url')}`, place);
      }
    }
    return [...found].map(([key, presence]) => ({ key, presence }));
  }

  async presenceOf(holder: string): Promise<Presence> {
    for (const place of places) if (await ifPresent(lstat(this.#path(place, holder)))) return place;
    return 'absent';
  }

  /** Holds the folder and the record. Any other plain file in it moves with them. */
  holderDir(holder: string): string {
    return this.#path('present', holder);
  }

  folder(holder: string, folderKey: Uint8Array, limitBytes: number): Folder {
    const uid = uidOf(folderKey);
    for (const [other, owner] of this.#folders) {
      if (other.uid === uid && owner !== holder) {
        throw new StorageError('SandboxUnavailable', 'Another holder on this pod has the same uid. Move one of them.');
      }
    }
    const image = {
      path: join(this.holderDir(holder), 'folder'),
      mounts: join(this.memory, 'folders', String(++this.#names)),
      folderKey,
      uid,
      limitBytes,
      sealing: { gocryptfs, fscrypt }[this.#options.sealing],
      devices: this.#devices,
      space: this.#space,
    };
    const folder: Folder = new Folder(image, () => this.#folders.delete(folder));
    this.#folders.set(folder, holder);
    return folder;
  }

  usedBytes(holder: string): Promise<number> {
    return allocatedBytes(join(this.holderDir(holder), 'folder'));
  }

  usage(): Promise<{ totalBytes: number; freeBytes: number }> {
    return Promise.resolve(this.#space.usage());
  }

  /** Deletes everything of a holder, a tombstone too. Close their record first. */
  async purge(holder: string): Promise<void> {
    await this.#closeFolders(holder);
    for (const place of places.toReversed()) await this.#discard(this.#path(place, holder));
  }

  /** Takes the holder out of use, through restarts too. Close their record first. */
  async freeze(holder: string): Promise<void> {
    await this.#closeFolders(holder);
    await this.#advance(holder, 'present', 'frozen');
  }

  /** Gives up a move. */
  thaw(holder: string): Promise<void> {
    return this.#advance(holder, 'frozen', 'present');
  }

  exportHolder(holder: string): Readable {
    const check = () => this.#expect(holder, 'frozen');
    const dir = this.#path('frozen', holder);
    async function* copy() {
      await check();
      yield* writeCopy(dir, holder);
    }
    return Readable.from(copy(), { objectMode: false });
  }

  /** Stores a verified copy, out of use until `adopt`. It replaces one from an earlier attempt. */
  async importHolder(holder: string, copy: AsyncIterable<Buffer>): Promise<void> {
    await this.#expect(holder, 'absent', 'arrived', 'moved');
    const draft = this.#scrapPath();
    await mkdir(draft, 0o700);
    try {
      await readCopy(copy, draft, holder, (bytes) => this.#space.require(bytes));
      await this.#expect(holder, 'absent', 'arrived', 'moved');
      await this.#discard(this.#path('arrived', holder));
      await renameDurably(draft, this.#path('arrived', holder));
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }

  /** Once the target has the copy: deletes the source, and leaves word that it moved. */
  async tombstone(holder: string): Promise<void> {
    await this.#expect(holder, 'frozen', 'moved');
    await mkdir(this.#path('moved', holder), { recursive: true });
    await syncDirectory(join(this.#disk, 'moved'));
    await this.#discard(this.#path('frozen', holder));
  }

  /** Once the source has its tombstone: puts the copy in use. */
  async adopt(holder: string): Promise<void> {
    await this.#advance(holder, 'arrived', 'present');
    await this.#discard(this.#path('moved', holder));
  }

  /** For a holder who comes with no folder. A copy from a move that failed would bring back one that they destroyed. */
  async expectEmpty(holder: string): Promise<void> {
    for (const place of ['arrived', 'moved'] as const) await this.#discard(this.#path(place, holder));
  }

  /** Close records first. */
  async unmount(): Promise<void> {
    await this.#closeFolders();
    await detach(this.memory);
  }

  #path(place: Presence, holder: string): string {
    return join(this.#disk, place, publicKeyBytes(holder).toString('hex'));
  }

  #scrapPath(): string {
    return join(this.#disk, SCRAP, String(++this.#names));
  }

  async #closeFolders(holder?: string): Promise<void> {
    const folders = [...this.#folders].filter(([, owner]) => holder === undefined || owner === holder);
    await Promise.all(folders.map(([folder]) => folder.close()));
  }

  async #expect(holder: string, ...allowed: Presence[]): Promise<Presence> {
    const presence = await this.presenceOf(holder);
    if (allowed.includes(presence)) return presence;
    throw new StorageError(
      'MoveRefused',
      `The holder is ${presence} on this pod, and must be ${allowed.join(' or ')}.`,
    );
  }

  async #advance(holder: string, from: Presence, to: Presence): Promise<void> {
    if ((await this.#expect(holder, from, to)) === to) return;
    await renameDurably(this.#path(from, holder), this.#path(to, holder));
  }

  /** Renames first, so that a crash leaves all of the directory or none. */
  async #discard(path: string): Promise<void> {
    if (!(await ifPresent(lstat(path)))) return;
    const scrap = this.#scrapPath();
    await renameDurably(path, scrap);
    await syncDirectory(dirname(path));
    await rm(scrap, { recursive: true });
  }
}
