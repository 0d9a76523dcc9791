import { InputError } from '../../crds/input-error.ts';
import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import { SignatureError } from '../../egress/keys/signed.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import type { EventRing } from '../pod/event-ring.ts';
import { CommitFailed, RecordDamaged, RecordTooNew, WrongFolderKey } from '../record/errors.ts';
import { FolderProblem } from '../sandbox/folder-request.ts';
import { StorageError } from '../volume/storage-error.ts';

const NAMED_BY_CLASS = [RecordDamaged, RecordTooNew, WrongFolderKey, CommitFailed, SignatureError];

/** `outsider` is anyone but the holder: they get no message that could name a file. */
export function refusalFor(
  error: unknown,
  events: EventRing,
  outsider: boolean,
): { status: number; reason: string; message: string } {
  const refuse = (reason: string, { message }: Error) => ({
    status: reason === 'Forbidden' ? 403 : 409,
    reason,
    message: message.slice(0, 8192),
  });
  if (error instanceof GatewayRefusal || error instanceof AttestationError || error instanceof StorageError)
    return refuse(error.reason, error);
  if (error instanceof InputError) return refuse('InvalidInput', error);
  if (error instanceof FolderProblem && !outsider) return refuse('FolderProblem', error);
  if (error instanceof Error && NAMED_BY_CLASS.some((kind) => error instanceof kind)) return refuse(error.name, error);
  events.fault('RequestFailed', error);
  return {
    status: 500,
    reason: 'InternalError',
    message: 'The pod could not serve the request. `holdfast diagnose` may say why.',
  };
}
