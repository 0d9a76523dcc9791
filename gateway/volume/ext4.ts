import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rm, writeFile, type FileHandle } from 'node:fs/promises';
import { DISK_TOOL_UID, type BlockDevice } from './devices.ts';

export const BLOCK_BYTES = 4096;

/** resize2fs leaves out a last block group that is too small to be of use. */
const LEAST_GROWTH_BYTES = 8 * 2 ** 20;

/**
 * After any error e2fsck distrusts the list of files that were deleted while still open, and then stops to ask about
 * them (these two problems). Finishing those deletions loses nothing.
 */
const CHECK_SETTINGS = `[problems]
0x010036 = {
  preen_ok = true
}
0x010037 = {
  preen_ok = true
}
`;

export interface Superblock {
  label: string;
  bytes: number;
  hasErrors: boolean;
}

/** Undefined if there is no ext4 superblock at that offset. */
export async function readSuperblock(file: FileHandle, offset = 1024): Promise<Superblock | undefined> {
  const { buffer } = await file.read(Buffer.alloc(1024), 0, 1024, offset);
  if (buffer.readUInt16LE(0x38) !== 0xef53) return undefined;
  return {
    label: buffer.toString('latin1', 0x78, 0x88).replace(/\0.*/s, ''),
    bytes: (buffer.readUInt32LE(0x4) + buffer.readUInt32LE(0x150) * 2 ** 32) * BLOCK_BYTES,
    hasErrors: (buffer.readUInt16LE(0x3a) & 2) !== 0,
  };
}

/** The version in a label such as `holdfast.1`. */
export function labelVersion(label: string, name: string): number | undefined {
  const [, named, version] = /^(.*)\.(\d+)$/.exec(label) ?? [];
  return named === name ? Number(version) : undefined;
}

export function isWorthGrowing(from: number, to: number): boolean {
  return to - from >= LEAST_GROWTH_BYTES;
}

async function diskTool(program: string, args: string[], env = {}): Promise<number> {
  const child = spawn(program, args, {
    uid: DISK_TOOL_UID,
    gid: DISK_TOOL_UID,
    cwd: '/',
    env: { PATH: '/usr/sbin:/sbin', ...env },
    stdio: 'ignore',
  });
  const [status] = (await once(child, 'exit')) as [number | null];
  return status ?? 255;
}

function blocksIn(bytes: number): string {
  return String(Math.floor(bytes / BLOCK_BYTES));
}

export async function format(device: BlockDevice, bytes: number, label: string, options: string[]): Promise<void> {
  const status = await diskTool('mkfs.ext4', [
    ...['-q', '-F', '-T', 'default', '-b', String(BLOCK_BYTES), '-m', '0', '-L', label],
    ...['-E', 'nodiscard,lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0'],
    ...options,
    device.path,
    blocksIn(bytes),
  ]);
  if (status !== 0) throw new Error(`mkfs.ext4 ended with status ${status}.`);
}

/** Mends what can be mended without loss, and grows to `bytes`. False if the damage needs a person. */
export async function checkAndGrow(device: BlockDevice, found: Superblock, bytes: number): Promise<boolean> {
  const grows = isWorthGrowing(found.bytes, bytes);
  const settings = `${device.path}.conf`;
  await writeFile(settings, CHECK_SETTINGS);
  const checking = diskTool('e2fsck', [grows ? '-fp' : '-p', device.path], { E2FSCK_CONFIG: settings });
  if ((await checking.finally(() => rm(settings))) >= 4) return false;
  return !grows || (await diskTool('resize2fs', ['-f', device.path, blocksIn(bytes)])) === 0;
}
