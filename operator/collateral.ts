import type { Logger } from 'pino';
import { CollateralSource } from '../egress/evidence/collateral-source.ts';
import type { Collateral, Report } from '../egress/evidence/collateral.ts';
import { filesIn } from '../egress/evidence/supplied-collateral.ts';
import type { OperatorOptions } from './options.ts';

export function collateralSourceOf(
  { amdUrl, intelUrl, collateralDir }: OperatorOptions,
  log: Logger,
): (report: Report) => Promise<Collateral> {
  const source = new CollateralSource({
    amdUrl,
    intelUrl,
    supplied: collateralDir === undefined ? undefined : () => filesIn(collateralDir),
    onError: (error) => log.warn({ err: error }, 'Cannot get vendor collateral'),
  });
  return async (report) => (await source.get(report)).collateral;
}
