import { setTimeout as sleep } from 'node:timers/promises';
import { script } from '../services/script.ts';
import { tagOf, writeStep } from './agents.ts';
import { Dice } from './dice.ts';
import type { Stage } from './stage.ts';
import { sampleUsage } from './usage.ts';

const SAMPLE_SECONDS = 15;

/** Mail, chat and uploads, and the watch kept on all of it, until the signal aborts. */
export async function keepBusy(stage: Stage, signal: AbortSignal): Promise<void> {
  const { plan, evidence, holders, peerLogs } = stage;
  const order = new Dice(evidence.seed, 'traffic').shuffle(holders);
  const inTurn = (round: number) => order[round % order.length];

  /** A call may fail under a fault. Only what was acknowledged is held against the product. */
  async function every(seconds: number, what: string, work: (round: number) => Promise<unknown> | undefined) {
    for (let round = 0; !signal.aborted; round++) {
      const paused = sleep(seconds * 1000, undefined, { signal }).catch(() => undefined);
      await work(round)?.catch((error: Error) => stage.log(`  (${what}: ${error.message.split('\n')[0]})`));
      await paused;
    }
  }

  await Promise.all([
    every(plan.trafficSeconds, 'mail', () => stage.deliverMail()),
    every(plan.trafficSeconds, 'chat', (round) => {
      const turn = `chat-${round}`;
      return inTurn(round)?.chat(
        `${tagOf(turn)} ${script(writeStep(`files/${turn}.md`, `${turn} ${evidence.marker}`))}`,
      );
    }),
    every(plan.trafficSeconds, 'upload', (round) =>
      inTurn(round + 3)?.upload(`files/${evidence.marker}-${round}`, `${round} ${evidence.marker}`),
    ),
    every(SAMPLE_SECONDS, 'usage', () => sampleUsage(stage)),
    every(SAMPLE_SECONDS, 'logs', () => Promise.all([peerLogs.readModel(), peerLogs.readMail()])),
    // The wallet shows each head to the pod, which stops as RolledBack if its record lacks one.
    every(SAMPLE_SECONDS, 'heads', () => Promise.allSettled(holders.map((holder) => holder.overview()))),
  ]);
}
