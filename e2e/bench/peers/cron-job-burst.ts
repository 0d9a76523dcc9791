// Times CronJobs that fall due together, on a control plane of their own with no node.
// usage: cron-job-burst.ts COUNT [CONTROLLER MANAGER FLAG...]
import type { Resource } from '../../../operator/kit/resource.ts';
import { startControlPlane } from '../../cluster/control-plane.ts';
import { waitFor } from '../../cluster/wait.ts';
import { arrangeForOneMinute } from '../due-minute.ts';
import { Api, jobs } from '../rig/api.ts';
import { median, quantile } from '../statistics.ts';

const cronJobs: Resource = { apiVersion: 'batch/v1', kind: 'CronJob', plural: 'cronjobs' };
const [countText, ...controllerManager] = process.argv.slice(2);
const count = Number(countText);

await using cleanUp = new AsyncDisposableStack();
const plane = cleanUp.adopt(await startControlPlane({ controllerManager }), (started) => started.stop());
const api = cleanUp.adopt(new Api(plane.kubeconfig, 'default'), (client) => client.close());

const createdAt = new Map<string, number>();
cleanUp.use(await api.watch(jobs, ({ metadata: { name } }) => createdAt.has(name) || createdAt.set(name, Date.now())));

// Suspended Jobs make no pods, which leaves the whole machine to the CronJob controller.
const pod = { restartPolicy: 'Never', containers: [{ name: 'dsh', image: 'dsh' }] };
const jobTemplate = { spec: { suspend: true, template: { spec: pod } } };
const { due } = await arrangeForOneMinute(count * 4, async (schedule) => {
  const spec = { schedule, timeZone: 'Etc/UTC', jobTemplate };
  const prefix = schedule.replace(/\D+/g, '-');
  await api.createAll(
    cronJobs,
    Array.from({ length: count }, (_, index) => ({ metadata: { name: `at-${prefix}${index}` }, spec })),
  );
  return { [Symbol.asyncDispose]: () => api.deleteAll(cronJobs) };
});

const onTime = () => [...createdAt.values()].filter((at) => at >= due).map((at) => at - due);
await waitFor('every Job', () => onTime().length === count, { timeoutMs: 300_000 });
console.log(JSON.stringify({ p50: median(onTime()), p99: quantile(onTime(), 0.99) }));
