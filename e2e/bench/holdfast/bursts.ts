import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../cluster/wait.ts';
import { arrangeForOneMinute } from '../due-minute.ts';
import type { Fleet } from '../rig/fleet.ts';
import { histogramQuantile } from '../statistics.ts';
import type { Trial } from '../trial.ts';
import { Workload } from '../workload.ts';

export const burstHolders = 100;
export const burstAgentsEach = 10;

async function arrangeBurst(fleet: Fleet, set: string, holders: number, each: number, workload: Workload) {
  const members = await fleet.members(holders);
  return arrangeForOneMinute(2000 + holders * each * 18, async (at) => {
    const agents = await fleet.addAgents(set, members, workload.agent({ at }), each);
    await agents.until(({ acceptedDigest }) => acceptedDigest);
    return agents;
  });
}

export const burstAdmission: Trial<'p50' | 'p99'> = {
  title: 'A burst of due agents, to admission',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const holders = rig.scaled(burstHolders);
    const { due, made } = await arrangeBurst(fleet, 'burst', holders, burstAgentsEach, new Workload(fleet.model));
    await using _agents = made;
    const before = await fleet.metrics();
    await sleep(due + 1000 - Date.now());

    // Status has the time of the decision. Only this histogram has the time at which the disk had it.
    const buckets = await waitFor('every slot to be admitted', async () => {
      const gained = (await fleet.metrics()).bucketsSince(before, 'holdfast_trigger_lateness_seconds');
      return gained.get(Infinity) === holders * burstAgentsEach && gained;
    });
    return { p50: histogramQuantile(buckets, 0.5) * 1000, p99: histogramQuantile(buckets, 0.99) * 1000 };
  },
};

export const burstDrain: Trial<'seconds'> = {
  title: 'A burst of runs, to the end of the last',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const holders = rig.scaled(burstHolders);
    const workload = new Workload(fleet.model);
    const { due, made } = await arrangeBurst(fleet, 'drain', holders, 1, workload);
    await using agents = made;
    await workload.untilWritten(holders);
    const statuses = await agents.until(({ lastRuns }) => lastRuns);
    const runs = statuses.flatMap(({ lastRuns = [] }) => lastRuns);
    const failed = runs.find(({ outcome }) => outcome !== 'Succeeded');
    if (failed) throw new Error(`A run did not succeed: ${JSON.stringify(failed)}`);
    return { seconds: (Math.max(...runs.map(({ endedAt }) => Date.parse(String(endedAt)))) - due) / 1000 };
  },
};
