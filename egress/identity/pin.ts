import type { MinTcb } from '../../crds/peer-pin.ts';
import { AttestationError, type AttestationReason } from '../evidence/attestation-error.ts';
import { isAdmittedBy } from '../evidence/tcb.ts';
import type { Candidate } from './attested.ts';
import type { PlatformClass, Role } from './configuration.ts';

export interface Pin {
  role: Role;
  /** `simulated` admits simulated peers as well as real ones; `hardware` only real ones. */
  platformClass: PlatformClass;
  identities?: readonly string[];
  publishers?: readonly string[];
  /** What a publisher must have called it. Like `minSerial`, it does not bear on an identity pinned by digest. */
  name?: string;
  minSerial?: number;
  minTcb?: MinTcb;
}

/** The one check behind peers, consents and siblings. A pin with no identity and no publisher admits nobody. */
export function checkPin(peer: Candidate, pin: Pin): AttestationReason | undefined {
  if (peer.platform === 'simulated' && pin.platformClass !== 'simulated') return 'SimulationRefused';
  if (peer.configuration.role !== pin.role) return 'RoleMismatch';
  if (peer.tcb && pin.minTcb && !isAdmittedBy(peer.tcb, pin.minTcb)) return 'TcbTooOld';
  if (pin.identities?.includes(peer.identity)) return undefined;

  const { signature } = peer;
  if (!signature || !pin.publishers?.includes(signature.publisher)) return 'IdentityNotPinned';
  if (pin.name !== undefined && signature.name !== pin.name) return 'IdentityNotPinned';
  return signature.serial < (pin.minSerial ?? 0) ? 'SerialTooOld' : undefined;
}

/** `checkPin` in the form that `accept` and `admit` take. */
export function requirePin(peer: Candidate, pin: Pin): void {
  const reason = checkPin(peer, pin);
  if (reason) throw new AttestationError(reason);
}
