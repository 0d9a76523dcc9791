import { setTimeout as sleep } from 'node:timers/promises';
import type { RunStatus } from '../../../crds/status.ts';
import { processesOf, memoryOf } from '../rig/processes.ts';
import { median, sample, sum } from '../statistics.ts';
import type { Trial } from '../trial.ts';
import { Workload } from '../workload.ts';

export const starts = 9;
export const awakeAtOnce = 8;
/** Long enough for a worker to idle out and its folder to lock, after the last of the first runs. */
const COLD_INTERVAL_S = 33;

function latenessOf(run: RunStatus | undefined, workload: Workload): number {
  if (run?.outcome !== 'Succeeded') throw new Error(`A run did not succeed: ${JSON.stringify(run)}`);
  return workload.firstRequestAt(({ body }) => body.includes(run.id)) - Date.parse(String(run.dueAt));
}

/** An agent's first run is due when it is accepted, so the second is timed. */
export const coldStart: Trial<'ms'> = {
  title: 'Starts from a locked folder',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const members = await fleet.members(starts);
    const workload = new Workload(fleet.model);
    await using agents = fleet.agentSet('cold', starts);
    await sample(starts, async (index) => {
      await fleet.addAgents('cold', members.slice(index, index + 1), workload.agent({ every: `${COLD_INTERVAL_S}s` }));
      await sleep(1000);
    });
    await workload.untilWritten(starts);
    await fleet.untilNoWorkerIsAwake();
    if (workload.requests().length > 3 * starts) throw new Error('A second run came before the folders were locked.');

    await workload.untilWritten(2 * starts);
    const statuses = await agents.until(({ lastRuns }) => lastRuns?.length === 2);
    return { ms: median(statuses.map(({ lastRuns }) => latenessOf(lastRuns?.[0], workload))) };
  },
};

export const warmStart: Trial<'ms'> = {
  title: 'Starts with the worker up',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const workload = new Workload(fleet.model);
    await using agents = await fleet.addAgents('warm', await fleet.members(1), workload.agent({ every: '1s' }));
    await workload.untilWritten(starts + 2);
    const [status] = await agents.until(({ lastRuns = [] }) => lastRuns.length > starts);
    return { ms: median((status?.lastRuns ?? []).slice(0, starts).map((run) => latenessOf(run, workload))) };
  },
};

export const workerMemory: Trial<'mb'> = {
  title: 'Memory of eight workers',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const members = await fleet.members(awakeAtOnce);
    await fleet.untilNoWorkerIsAwake();
    const pods = await fleet.harnessPods();
    const standing = new Set(pods.flatMap(processesOf).map(({ pid }) => pid));

    const workload = new Workload(fleet.model, 120_000);
    await using _agents = await fleet.addAgents('awake', members, workload.agent({ every: '1d' }));
    await workload.untilWritten(awakeAtOnce);
    // Node, bubblewrap and gocryptfs.
    const added = pods.flatMap(processesOf).filter(({ pid }) => !standing.has(pid));
    return { mb: sum(added.map((each) => memoryOf(each, 'Pss'))) / awakeAtOnce };
  },
};
