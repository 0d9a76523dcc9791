import type { Guest } from '../../crds/harness.ts';
import type { Report } from './collateral.ts';
import type { Tcb } from './tcb.ts';

/** What a report says, in hex. Reading it proves nothing. */
export interface Claims {
  format: Report['format'];
  /** SNP's MEASUREMENT, or TDX's MRTD. */
  measurement: string;
  reportData: string;
  /** HOST_DATA or MRCONFIGID, where Kata puts the initdata digest. */
  launchData: string;
  guest: Guest;
}

/** An authentic report from a guest that the host cannot read. */
export interface Appraisal {
  claims: Claims;
  /** Decided by the root that signed. */
  platform: Report['format'] | 'simulated';
  tcb: Tcb;
  /** When the first piece of its collateral runs out, in epoch ms. */
  expiresAt: number;
}
