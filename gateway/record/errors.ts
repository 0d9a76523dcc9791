// These messages never hold a holder's content.

export class RecordMissing extends Error {
  override readonly name = 'RecordMissing';
}

export class RecordExists extends Error {
  override readonly name = 'RecordExists';
}

export class RecordDamaged extends Error {
  override readonly name = 'RecordDamaged';
}

/** Written by a later release. It is left untouched. */
export class RecordTooNew extends Error {
  override readonly name = 'RecordTooNew';
}

export class WrongFolderKey extends Error {
  override readonly name = 'WrongFolderKey';
}

/** `applied` says whether the state has the change. If so, the next write that succeeds makes it durable. */
export class CommitFailed extends Error {
  override readonly name = 'CommitFailed';
  readonly applied: boolean;

  constructor(message: string, applied: boolean, cause?: unknown) {
    super(message, { cause });
    this.applied = applied;
  }
}
