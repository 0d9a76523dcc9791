import type { Devices } from '../volume/devices.ts';

export type SealingName = 'gocryptfs' | 'fscrypt';

export interface SealedDirectory {
  /** Where the ciphertext lies. */
  path: string;
  /** A free path in memory, for a driver that mounts something. */
  mountPoint: string;
  folderKey: Uint8Array;
  uid: number;
  devices: Devices;
}

export interface Unlocked {
  /** Where the plaintext shows. */
  path: string;
  /** Resolves only when the key is gone. */
  lock(): Promise<void>;
}

export interface Sealing {
  name: SealingName;
  /** What mkfs.ext4 needs for a folder's file system. */
  formatOptions: string[];
  mountOptions: string[];
  /** Prepares an empty directory. */
  initialize(directory: SealedDirectory): Promise<void>;
  /** `onLost` is called if the plaintext goes away before `lock`. A wrong key may show only when something is read. */
  unlock(directory: SealedDirectory, onLost: () => void): Promise<Unlocked>;
}
