import type { AttestationReason } from '../evidence/attestation-error.ts';
import type { Candidate } from '../identity/attested.ts';
import { platformClassOf } from '../identity/configuration.ts';
import { checkPin } from '../identity/pin.ts';
import type { FrontConfiguration } from './configuration.ts';

/** Why this front would not let the caller in, if it would not. */
export function refusalOf(front: FrontConfiguration, caller: Candidate): AttestationReason | undefined {
  return check(front, caller, front.callers.anyRuntime ? [caller.identity] : []);
}

/** Only a runtime that the front's publisher signed is believed when it names a holder. */
export function isBelieved(front: FrontConfiguration, caller: Candidate): boolean {
  return check(front, caller, []) === undefined;
}

function check({ platform, callers }: FrontConfiguration, caller: Candidate, identities: string[]) {
  const { publisher, minSerial, minTcb } = callers;
  const publishers = publisher ? [publisher] : [];
  const platformClass = platformClassOf(platform);
  return checkPin(caller, { role: 'runtime', platformClass, identities, publishers, minSerial, minTcb });
}
