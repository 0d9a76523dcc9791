import { pathOf } from '../../../operator/kit/resource.ts';
import { resources } from '../../../operator/resources.ts';
import { waitFor } from '../../cluster/wait.ts';
import type { Fleet } from '../rig/fleet.ts';
import type { Trial } from '../trial.ts';
import { Workload } from '../workload.ts';
import { denseFleet, tenThousandAgents, type Size } from './density.ts';

/** The longest that an agent which is due every second goes without a run. `disturb` resolves under a new leader. */
async function longestPause(fleet: Fleet, disturb: () => Promise<unknown>): Promise<{ seconds: number }> {
  const workload = new Workload(fleet.model);
  await using _agents = await fleet.addAgents('canary', await fleet.members(1), workload.agent({ every: '1s' }));
  await workload.untilWritten(1);
  await disturb();
  const seen = workload.requests().length;
  await waitFor('runs under the new leader', () => workload.requests().length > seen + 6);
  const times = workload.requests().map(({ at }) => at);
  return { seconds: Math.max(...times.map((at, index) => at - (times[index - 1] ?? at))) / 1000 };
}

export function restart(size: Size, agents: string): Trial<'seconds'> {
  return {
    title: `Replacing both operator pods, with ${agents} agents`,
    async run(rig) {
      const fleet = await denseFleet(rig, size);
      const { namespace } = fleet.site;
      const old = [...(await fleet.operators()).keys()];
      return longestPause(fleet, async () => {
        const remove = (name: string) =>
          fleet.api.request(pathOf(resources.pods, { namespace, name }), { method: 'DELETE' });
        await Promise.all(old.map(remove));
        await waitFor('a new pod to lead', async () => !old.includes((await fleet.leader()).pod));
        await fleet.site.kubectl.run('rollout', 'status', 'deployment/holdfast-operator');
      });
    },
  };
}

export const failover: Trial<'seconds'> = {
  title: 'Killing the leader',
  async run(rig) {
    const fleet = await denseFleet(rig, tenThousandAgents);
    const { identity, pod } = await fleet.leader();
    const leader = (await fleet.operators()).get(pod);
    if (!leader) throw new Error(`The leader ${pod} is not among the operator's pods.`);
    return longestPause(fleet, async () => {
      process.kill(leader.pid, 'SIGKILL');
      await waitFor('another leader', async () => (await fleet.leader()).identity !== identity);
    });
  },
};
