// Real volumes for tests. Run those under `unshare --mount`, as `make test` does, and a crash leaves no mount behind.
import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe } from '@jest/globals';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import type { Folder } from '../sealing/folder.ts';
import type { SealingName } from '../sealing/sealing.ts';
import { mountVolume, type Volume } from './volume.ts';

export const MEBIBYTE = 2 ** 20;

const canMount =
  process.getuid?.() === 0 &&
  spawnSync('sh', ['-c', 'test -e /dev/loop-control -a -e /dev/fuse && command -v gocryptfs && command -v bwrap'])
    .status === 0;

/** Skipped, with the reason in its name, where the machine cannot do it. */
export function describeMounted(name: string, body: () => void): void {
  if (canMount) describe(name, body);
  else describe.skip(`${name} (needs root, loop devices, FUSE, gocryptfs and bubblewrap)`, body);
}

/** A blank device, and a place to mount it. */
export class TestDisk {
  readonly directory = mkdtempSync(join(tmpdir(), 'holdfast-'));
  readonly device = join(this.directory, 'device');
  readonly mountPoint = join(this.directory, 'mount');
  #volume: Volume | undefined;

  constructor(bytes = 512 * MEBIBYTE) {
    chmodSync(this.directory, 0o755);
    writeFileSync(this.device, '');
    truncateSync(this.device, bytes);
  }

  async mount(sealing: SealingName = 'gocryptfs'): Promise<Volume> {
    await this.unmount();
    return (this.#volume = await mountVolume({ device: this.device, mountPoint: this.mountPoint, sealing }));
  }

  async unmount(): Promise<void> {
    await this.#volume?.unmount();
    this.#volume = undefined;
  }

  contains(text: string): boolean {
    // Without -a, grep skips the holes.
    return spawnSync('grep', ['-qF', '--', text, this.device]).status === 0;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.unmount();
    rmSync(this.directory, { recursive: true });
  }
}

export async function enrol(volume: Volume, limitBytes = 64 * MEBIBYTE) {
  const holder = generateSigningKey().publicKey;
  const folderKey = randomBytes(32);
  const folder = volume.folder(holder, folderKey, limitBytes);
  await folder.create();
  return { holder, folderKey, folder };
}

/** Changes a byte in the only file of more than 40 kB, as the host could. */
export async function damageLargeFile(folder: Folder, at: number): Promise<void> {
  const lease = await folder.open();
  const sealed = join(lease.path, '../../image/sealed');
  const path = execFileSync('find', [sealed, '-type', 'f', '-size', '+40k'], { encoding: 'utf8' }).trim();
  const bytes = readFileSync(path);
  bytes[at] ^= 1;
  writeFileSync(path, bytes);
  await lease.release();
}
