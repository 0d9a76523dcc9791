import { join } from 'node:path';
import { execa } from 'execa';
import { installTools } from '../../cluster/tools.ts';
import { burstAgentsEach, burstHolders } from '../holdfast/bursts.ts';
import type { Trial } from '../trial.ts';

function cronJobs(settings: string, flags: string[]): Trial<'p50' | 'p99'> {
  return {
    title: `The CronJob controller, ${settings}`,
    async run(rig) {
      // Here, since nothing can be fetched from the network namespace.
      await installTools('kubectl', 'helm', 'etcd', 'kube-apiserver', 'kube-controller-manager');
      const program = [process.execPath, join(import.meta.dirname, 'cron-job-burst.ts')];
      const count = rig.scaled(burstHolders) * burstAgentsEach;
      const { stdout } =
        await execa`unshare --net sh -c ${'ip link set lo up && exec "$@"'} sh ${program} ${count} ${flags}`;
      return JSON.parse(stdout) as { p50: number; p99: number };
    },
  };
}

export const tunedCronJobs = cronJobs('tuned', [
  '--kube-api-qps=1000',
  '--kube-api-burst=2000',
  '--concurrent-cron-job-syncs=50',
]);

/** Its rate limit sets the pace for two minutes, in which it uses little CPU. */
export const defaultCronJobs = { ...cronJobs('at its defaults', []), inBackground: true };
