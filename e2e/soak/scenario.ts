import { setTimeout as sleep } from 'node:timers/promises';
import type { Site } from '../support/site.ts';
import type { Evidence } from './evidence.ts';
import { runLane } from './faults.ts';
import type { Plan } from './plan.ts';
import { settle } from './settle.ts';
import { Stage } from './stage.ts';
import { keepBusy } from './traffic.ts';

/** Runs timers, feeds and chat in an empty site while it injects faults, and gives what there is to check. */
export async function runScenario(site: Site, plan: Plan, seed: number, log: Stage['log']): Promise<Evidence> {
  const stage = await Stage.build(site, plan, seed, log);
  const { evidence } = stage;
  try {
    log(`${plan.holders} holders have consented in ${site.namespace}.`);
    await stage.startAgents();

    log('Injecting faults.');
    evidence.startedAt = Date.now();
    const durationMs = plan.minutes * 60_000;
    const calm = new AbortController();
    const busy = keepBusy(stage, calm.signal);
    await Promise.all([sleep(durationMs), ...plan.lanes.map((lane) => runLane(stage, lane, Date.now() + durationMs))]);
    evidence.endedAt = Date.now();
    calm.abort();
    await busy;

    log('Settling.');
    await settle(stage).catch((error: unknown) => stage.incident('settling', error));
    return evidence;
  } finally {
    await Promise.all(stage.holders.map((holder) => holder.close()));
  }
}
