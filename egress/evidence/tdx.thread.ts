import { parentPort } from 'node:worker_threads';
import dcap from '@phala/dcap-qvl';
import type { TdxCollateral } from './collateral.ts';

export interface TdxQuestion {
  quote: Uint8Array;
  collateral: TdxCollateral;
  at: number;
}

export type TdxAnswer = { status: string; advisories: string[] } | { error: string };

function answer({ quote, collateral, at }: TdxQuestion): TdxAnswer {
  try {
    const { status, advisory_ids: advisories } = dcap.verify(Buffer.from(quote), collateral, Math.floor(at / 1000));
    return { status, advisories };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

parentPort?.on('message', (question: TdxQuestion) => parentPort?.postMessage(answer(question)));
