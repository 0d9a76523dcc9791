import { setTimeout as sleep } from 'node:timers/promises';
import { CollateralSource } from '../evidence/collateral-source.ts';
import type { Attester } from './attester.ts';

const CHECK_EVERY_MS = 10 * 60_000;
const RETRY_AFTER_MS = 30_000;

/** For a front, which has no operator to push collateral to it. Resolves on abort, and at once when simulated. */
export async function keepCollateralFresh(
  attester: Attester,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  onError: (error: unknown) => void = () => {},
): Promise<void> {
  if (attester.platform === 'simulated') return;
  const text = env.HOLDFAST_COLLATERAL;
  const source = new CollateralSource({
    amdUrl: env.HOLDFAST_AMD_URL,
    intelUrl: env.HOLDFAST_INTEL_URL,
    supplied: text ? () => Promise.resolve([Buffer.from(text)]) : undefined,
    onError,
  });
  while (!signal.aborted) {
    let wait = CHECK_EVERY_MS;
    try {
      await attester.setCollateral((await source.get(attester.report)).collateral);
    } catch (error) {
      onError(error);
      wait = RETRY_AFTER_MS;
    }
    await sleep(wait, undefined, { signal }).catch(() => {});
  }
}
