import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE } from '../../../crds/duration.ts';
import { waitFor } from '../../cluster/wait.ts';
import type { Fleet } from '../rig/fleet.ts';
import { Metrics } from '../rig/metrics.ts';
import { memoryOf } from '../rig/processes.ts';
import type { Rig } from '../rig/rig.ts';
import { millisecondsOf, sum } from '../statistics.ts';
import type { Trial } from '../trial.ts';
import { Workload } from '../workload.ts';

const AGENTS_OF_A_KIND = 5;

/** Every holder has five agents on a feed, which is the costly way to sleep, and perhaps five more on a timer. */
export interface Size {
  holders: number;
  timers: boolean;
}

export const thousandAgents: Size = { holders: 200, timers: false };
const fiveThousandAgents: Size = { holders: 1000, timers: false };
export const tenThousandAgents: Size = { holders: 1000, timers: true };

const grown = new WeakMap<Fleet, { emptyGatewaysMb: number; feeds: number; timers: number }>();

async function gatewaysMb(fleet: Fleet): Promise<number> {
  return sum((await fleet.gateways()).map((gateway) => memoryOf(gateway, 'VmRSS')));
}

/** The dense fleet, grown to this size and at rest. It never shrinks, so trials go from small to large. */
async function growTo(rig: Rig, size: Size) {
  const fleet = await rig.fleet('dense');
  const state = grown.get(fleet) ?? { emptyGatewaysMb: await gatewaysMb(fleet), feeds: 0, timers: 0 };
  grown.set(fleet, state);
  const members = await fleet.members(rig.scaled(size.holders));
  const workload = new Workload(fleet.model);
  const add = async (set: 'feeds' | 'timers', trigger: object, resting: string) => {
    const newcomers = members.slice(state[set]);
    if (newcomers.length === 0) return;
    state[set] = members.length;
    await fleet.addAgents(set, newcomers, workload.agent(trigger), AGENTS_OF_A_KIND);
    await fleet.agentSet(set, members.length * AGENTS_OF_A_KIND).until((status) => status.state === resting);
  };
  await add('feeds', { feed: 'mail.changes' }, 'WaitingForChanges');
  if (size.timers) await add('timers', { at: `0 ${(new Date().getUTCHours() + 12) % 24} * * *` }, 'Scheduled');
  await waitFor('every consent to be copied, and every ledger shipped', async () => {
    const metrics = await fleet.metrics();
    return ['holdfast_consents_uncopied', 'holdfast_ledger_lag_entries'].every((name) => metrics.total(name) === 0);
  });
  return { fleet, holders: members.length, emptyGatewaysMb: state.emptyGatewaysMb };
}

export async function denseFleet(rig: Rig, size: Size): Promise<Fleet> {
  return (await growTo(rig, size)).fleet;
}

export const sleepingHolders: Trial<'kb'> = {
  title: 'Memory of sleeping holders',
  async run(rig) {
    const { fleet, holders, emptyGatewaysMb } = await growTo(rig, fiveThousandAgents);
    return { kb: (((await gatewaysMb(fleet)) - emptyGatewaysMb) * 1000) / holders };
  },
};

export function footprint(size: Size, agents: string): Trial<'mb' | 'peakMb' | 'statusMs'> {
  return {
    title: `The operator with ${agents} agents`,
    async run(rig) {
      const fleet = await denseFleet(rig, size);
      const { publisher, namespace } = fleet.site;
      const operators = [...(await fleet.operators()).values()];
      const largest = (measure: 'VmRSS' | 'VmHWM') => Math.max(...operators.map((each) => memoryOf(each, measure)));
      return {
        mb: largest('VmRSS'),
        peakMb: largest('VmHWM'),
        statusMs: await millisecondsOf(() => publisher.run('status', '-n', namespace)),
      };
    },
  };
}

export const idleWrites: Trial<'writes'> = {
  title: 'A minute with nothing due',
  async run(rig) {
    const fleet = await denseFleet(rig, tenThousandAgents);
    // The API server's own count, from any client, for every kind but the lease that the operator may write.
    const kinds =
      /resource="(harnesses|holders|agents|events|pods|persistentvolumeclaims|secrets|statefulsets|poddisruptionbudgets)"/;
    const count = async () =>
      (await Metrics.scrape(fleet.api, '/metrics')).total(
        'apiserver_request_total',
        kinds,
        /verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"/,
      );
    const before = await count();
    await sleep(MINUTE);
    return { writes: (await count()) - before };
  },
};
