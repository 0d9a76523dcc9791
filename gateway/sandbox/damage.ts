// Run by the folder program. A changed byte and a write that a crash cut short look alike: a block cannot be read.
import { readSync } from 'node:fs';
import { hasCode } from '../volume/plain-file.ts';
import { FolderProblem } from './folder-request.ts';

export function isDamage(error: unknown): boolean {
  return hasCode(error, 'EIO', 'EUCLEAN', 'EBADMSG');
}

export function damaged(what: string): FolderProblem {
  return new FolderProblem(
    'FolderDamaged',
    `Damaged on the disk, by a crash or by the host: ${what}. "holdfast folder export" saves what can be read.`,
  );
}

/** Fills `into` up to the end of the file or its first damaged block. One read would stop at either alike. */
export function readSound(fd: number, into: Buffer, position: number): { length: number; damage: boolean } {
  let length = 0;
  try {
    for (let read = -1; read !== 0 && length < into.length; length += read) {
      read = readSync(fd, into, length, into.length - length, position + length);
    }
    return { length, damage: false };
  } catch (error) {
    if (isDamage(error)) return { length, damage: true };
    throw error;
  }
}
