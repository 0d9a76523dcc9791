// Many small files use up a folder's inodes before its bytes. Empty files hold some back, as the ballast does bytes.
import { closeSync, constants, mkdirSync, openSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const SPARE_INODES = 64;

const directoryIn = (mountedAt: string) => join(mountedAt, 'spare');

/** Takes as many as there are. A folder that is full or damaged goes without. */
export function holdSpareInodes(mountedAt: string): void {
  const directory = directoryIn(mountedAt);
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    for (let held = readdirSync(directory).length; held < SPARE_INODES; held++) {
      closeSync(openSync(join(directory, String(held)), constants.O_CREAT | constants.O_EXCL, 0o600));
    }
  } catch {
    return;
  }
}

export function freeSpareInodes(mountedAt: string, count: number): void {
  const directory = directoryIn(mountedAt);
  const held = readdirSync(directory).length;
  for (let name = Math.max(0, held - count); name < held; name++) rmSync(join(directory, String(name)));
}
