import type { Collateral, Report } from './collateral.ts';

/** Where a guest gets its evidence. */
export interface Quoter {
  readonly format: Report['format'];
  /** How many quotes a second it may be asked for. */
  readonly perSecond: number;
  /** Present when no vendor needs to be asked. */
  readonly collateral?: Collateral;
  quote(reportData: Buffer): Promise<Buffer>;
}
