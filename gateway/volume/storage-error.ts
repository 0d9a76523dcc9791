export type StorageReason =
  | 'VolumeMissing'
  | 'VolumeNotBlank'
  | 'VolumeDamaged'
  | 'VolumeTooNew'
  | 'VolumeFull'
  | 'FolderMissing'
  | 'FolderDamaged'
  | 'FolderTooNew'
  | 'FolderFull'
  | 'SealingUnavailable'
  | 'SandboxUnavailable'
  | 'MoveRefused'
  | 'CopyDamaged';

/** The message never holds a holder's content. */
export class StorageError extends Error {
  override readonly name = 'StorageError';
  readonly reason: StorageReason;

  constructor(reason: StorageReason, message: string, cause?: unknown) {
    super(message, { cause });
    this.reason = reason;
  }
}
