import { setTimeout as sleep } from 'node:timers/promises';
import { Dice } from './dice.ts';
import type { InjectedFault } from './evidence.ts';
import type { Lane } from './plan.ts';
import { fullFolder, killDuringRun, modelFault, strayKill } from './run-faults.ts';
import * as site from './site-faults.ts';
import type { Stage } from './stage.ts';
import { isSparing } from './usage.ts';

export interface Fault {
  /** Injects it, waits until the product has recovered, and says what a user saw. */
  inject(stage: Stage, dice: Dice): Promise<string>;
  /** What they must have seen, where that does not depend on timing. */
  shows?: string;
  /** It may end other holders' runs too. */
  wide?: boolean;
}

const lost = 'Lost (WorkerExited)';
const failed = 'Failed (ModelError)';

const table = {
  'worker-kill': { inject: killDuringRun(/^\/opt\/holdfast\/node /), shows: lost },
  'gocryptfs-kill': { inject: killDuringRun(/^gocryptfs /), shows: lost },
  'stray-kill': { inject: strayKill },
  'gateway-kill': { inject: site.gatewayKill, shows: 'Lost (PodRestarted)', wide: true },
  'leader-kill': { inject: site.leaderKill },
  'api-restart': { inject: site.apiRestart },
  'silent-watch': { inject: site.silentWatch },
  'operator-cut': { inject: site.operatorCut },
  'model-link-cut': { inject: site.peerCut('model'), wide: true },
  'tool-link-cut': { inject: site.peerCut('mail'), wide: true },
  'model-hang': { inject: modelFault('hang', 1), shows: 'TimedOut' },
  'model-garbage': { inject: modelFault('garbage'), shows: failed },
  'model-cut': { inject: modelFault('cut', 1), shows: 'Succeeded' },
  'model-402': { inject: modelFault('402', 1), shows: 'Failed (PaymentRequired)' },
  'model-429': { inject: modelFault('429', 2), shows: 'Succeeded' },
  'model-503': { inject: modelFault('503'), shows: failed },
  'tool-restart': { inject: site.toolRestart, wide: true },
  'full-folder': { inject: fullFolder, shows: 'Failed (StorageFull)' },
  'full-volume': { inject: site.fullVolume, wide: true },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof table;
export const faults: Record<string, Fault | undefined> & Record<FaultName, Fault> = table;

const MAX_ATTEMPTS = 4;

/** A fault that shows as something else is injected again: a wide fault, or a slow machine, may have got there first. */
async function inject(stage: Stage, name: FaultName, dice: Dice): Promise<void> {
  const { evidence } = stage;
  const { shows } = faults[name];
  for (let attempt = 1; ; attempt++) {
    const injected: InjectedFault = { name, startedAt: Date.now() };
    evidence.faults.push(injected);
    try {
      injected.seen = await faults[name].inject(stage, dice);
    } finally {
      injected.endedAt = Date.now();
    }
    stage.log(`${name}: ${injected.seen}, over in ${Math.round((injected.endedAt - injected.startedAt) / 1000)} s`);
    if ((shows ?? injected.seen) === injected.seen) return;
    const overlapped = evidence.faults.some(
      (other) => other !== injected && faults[other.name]?.wide && (other.endedAt ?? Infinity) > injected.startedAt,
    );
    if (attempt === MAX_ATTEMPTS || !(overlapped || injected.seen === 'TimedOut')) {
      throw new Error(`It showed as ${injected.seen}, and should show as ${shows}.`);
    }
  }
}

export async function runLane(stage: Stage, lane: Lane, endsAt: number): Promise<void> {
  const { seed } = stage.evidence;
  const dice = new Dice(seed, lane.faults.join());
  for (let round = 0; round === 0 || Date.now() < endsAt; round++) {
    for (const name of dice.shuffle(lane.faults)) {
      const pauseMs = dice.between(lane.pauseSeconds) * 1000;
      if (round > 0 && Date.now() + pauseMs > endsAt) return;
      if (round > 0 && name === 'leader-kill' && isSparing(stage)) continue;
      await sleep(pauseMs);
      // Dice of its own, so that a repeated attempt shifts no later draw.
      await inject(stage, name, new Dice(seed, `${name} ${round}`)).catch((error) => stage.incident(name, error));
    }
  }
}
