import { mkdirSync, readFileSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { hasCode, ifPresent } from './plain-file.ts';
import { mount, umount2 } from './system-calls.ts';

const READ_ONLY = 0x1;
const NO_SUID = 0x2;
const NO_DEVICES = 0x4;
const REMOUNT = 0x20;
const NO_SYMLINKS = 0x100;
const NO_ACCESS_TIMES = 0x400;
const BIND = 0x1000;
const PRIVATE = 0x40000;
const SHARED = 0x100000;
const DETACH = 0x2;

// With NO_SYMLINKS the kernel follows no link on the mount, nor on any bind of it, whoever planted it and whenever.
const GUARDED = NO_SUID | NO_DEVICES | NO_SYMLINKS | NO_ACCESS_TIMES;

export interface MountEntry {
  /** The directory of the file system that shows at `path`. */
  root: string;
  path: string;
  type: string;
  source: string;
  options: string[];
}

export function listMounts(table = readFileSync('/proc/self/mountinfo', 'utf8')): MountEntry[] {
  const unescape = (text = '') =>
    text.replace(/\\(\d{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
  return table
    .trim()
    .split('\n')
    .map((line) => {
      const [mounted = '', system = ''] = line.split(' - ');
      const [, , , root, path, options] = mounted.split(' ');
      const [type = '', source = '', more] = system.split(' ');
      return { root: unescape(root), path: unescape(path), type, source, options: `${options},${more}`.split(',') };
    });
}

export async function mountGuarded(type: string, source: string, target: string, options: string): Promise<void> {
  mkdirSync(target, { recursive: true });
  await mount(source, target, type, GUARDED, options);
}

/** Memory that may hold device nodes. Mounts below it show in no other namespace. */
export async function mountPrivateMemory(name: string, target: string): Promise<void> {
  await mount(name, target, 'tmpfs', GUARDED & ~NO_DEVICES, 'mode=0711');
  await mount('', target, '', PRIVATE, '');
}

export async function bind(source: string, target: string): Promise<void> {
  await mount(source, target, '', BIND, '');
}

/** A read-only view. What is later mounted below it also appears in a sandbox that has it. */
export async function bindView(source: string, target: string): Promise<void> {
  await bind(source, target);
  await mount('', target, '', BIND | REMOUNT | READ_ONLY | GUARDED, '');
  await mount('', target, '', SHARED, '');
}

/** With everything below it. Nothing happens where nothing is mounted. */
export async function detach(target: string): Promise<void> {
  await umount2(target, DETACH).catch((error: unknown) => {
    if (!hasCode(error, 'EINVAL', 'ENOENT')) throw error;
  });
}

/** Removing the directory also drops the copies of the mount that other namespaces have inherited. */
export async function unmountAndRemove(target: string): Promise<void> {
  await detach(target);
  await ifPresent(rmdir(target));
}
