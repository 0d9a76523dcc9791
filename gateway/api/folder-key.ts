import { hkdfSync } from 'node:crypto';

/** Each use of a folder key gets a key of its own. */
export function deriveFromFolderKey(folderKey: Uint8Array, use: string, bytes = 32): Buffer {
  return Buffer.from(hkdfSync('sha256', folderKey, '', `holdfast ${use}`, bytes));
}
