import type { Tcb } from '../evidence/tcb.ts';
import { SignatureError } from '../keys/signed.ts';
import { workloadOf, type Configuration, type Platform } from './configuration.ts';
import { verifyIdentitySignature, type IdentitySignature } from './identity-signature.ts';
import { configurationIn, initdataDigest } from './initdata.ts';

/** What a pod with this initdata and signature would prove, wherever it ran. */
export interface Candidate {
  identity: string;
  platform: Platform;
  configuration: Configuration;
  initdata: string;
  signature?: IdentitySignature;
  tcb?: Tcb;
}

/** What verified evidence proves. */
export interface Attested extends Candidate {
  tcb: Tcb;
}

/** A signature that does not hold counts as none: the identity may still be pinned by its digest. */
export async function describeCandidate(initdata: string, signature?: string): Promise<Candidate> {
  const configuration = configurationIn(initdata);
  const { platform } = workloadOf(configuration);
  const candidate = { identity: initdataDigest(initdata), platform, configuration, initdata };
  if (!signature) return candidate;
  try {
    return { ...candidate, signature: await verifyIdentitySignature(signature, candidate) };
  } catch (error) {
    if (error instanceof SignatureError) return candidate;
    throw error;
  }
}
