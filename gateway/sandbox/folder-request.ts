// Between the gateway and the folder program, which it runs in a holder's sandbox: one request, one reply.

export type FolderRequest =
  | { operation: 'read'; path: string }
  | { operation: 'list'; path: string }
  | { operation: 'tail'; path: string; offset: number }
  | { operation: 'write'; files: Record<string, string> }
  | { operation: 'remove'; paths: string[] }
  | { operation: 'expire'; before: number }
  /** The archive is on standard output. */
  | { operation: 'export'; agent?: string | undefined }
  /** The archive is on standard input. */
  | { operation: 'import' };

export interface FolderEntry {
  name: string;
  kind: 'file' | 'directory' | 'other';
  bytes: number;
  modifiedAt: number;
}

export interface FolderResults {
  read: string | undefined;
  list: FolderEntry[];
  tail: { text: string; offset: number; more: boolean };
  write: undefined;
  remove: undefined;
  expire: number;
  export: undefined;
  import: { written: number; kept: number };
}

export type FolderReason = 'FolderFull' | 'FolderDamaged' | 'BadRequest';

export type FolderReply = { result: unknown } | { reason: FolderReason; problem: string };

/** The message may name the holder's files: it is for the holder, and never for a log or a status. */
export class FolderProblem extends Error {
  override readonly name = 'FolderProblem';
  readonly reason: FolderReason;

  constructor(reason: FolderReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const MAX_TEXT_BYTES = 2 ** 20;
export const MAX_LISTED_ENTRIES = 10_000;
/** An import is unpacked here first, where no worker sees it. */
export const IMPORT_DIRECTORY = '.import';
