import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { waitFor } from '../cluster/wait.ts';
import type { ServiceControl } from '../services/control-client.ts';
import { script } from '../services/script.ts';
import type { Person } from '../support/person.ts';
import { scenario } from '../support/scenario.fixture.ts';
import type { Site } from '../support/site.ts';

const { test, beforeAll } = scenario('triggers', { values: { replicas: 2, leaseSeconds: 2 } });
const operator = 'holdfast-operator';
let alice: Person;

/** The prompt names the agent, so that the model's own log shows each of its runs. */
const agentOf = (name: string, changes: object) => ({
  'spec.prompt': `[${name}] ${script({ say: 'Done.' })}`,
  ...changes,
});
const fed = (debounce: string) => ({
  'spec.trigger': { feed: 'mail.changes' },
  'spec.debounce': debounce,
  'spec.minInterval': '0s',
});
const promptsOf = async (model: ServiceControl, name: string) =>
  (await model.requests()).map(({ body }) => body).filter((body) => body.includes(`[${name}]`));
const waitForState = (site: Site, agent: string, state: string) =>
  site.waitForStatus('agent', agent, (status) => status.state === state);

async function applyFed(site: Site, mail: ServiceControl, name: string, debounce: string) {
  const before = (await mail.requests()).at(-1)?.seq;
  await site.applyAgent(alice, name, agentOf(name, fed(debounce)));
  await waitForState(site, name, 'WaitingForChanges');
  await waitFor('a held poll', async () =>
    (await mail.requests(before)).some(({ body }) => body.includes('"wait_seconds":60')),
  );
}

const leaderOf = async (site: Site) => (await site.lease()).holderIdentity;

async function killLeader(site: Site) {
  const [leader, pod] = await waitFor('a live leader', async () => {
    const leader = await leaderOf(site);
    const pod: any = (await site.pods()).find(({ metadata }: any) => leader?.startsWith(metadata.name));
    return pod?.status.containerStatuses?.[0].state.running && [leader, pod];
  });
  const container = pod.status.containerStatuses[0].containerID.replace('containerd://', '');
  await site.cluster.onNode('ctr', ['--namespace=k8s.io', 'task', 'kill', '--signal=SIGKILL', container]);
  // A new pod starts sooner than a container in back-off.
  await site.kubectl.run('delete', 'pod', pod.metadata.name, '--force', '--grace-period=0');
  await waitFor('another leader', async () => ![leader, '', undefined].includes(await leaderOf(site)));
}

beforeAll(async ({ site }) => {
  alice = await site.addHolder('alice');
  await site.consent(alice);
});

test('a burst of ten mails starts one run that receives all ten', async ({ site, model, mail }) => {
  await applyFed(site, mail, 'burst', '3s');
  const mails = await Promise.all(Array.from({ length: 10 }, (_, index) => mail.deliver({ subject: `Mail ${index}` })));
  expect(await site.waitForRun('burst')).toMatchObject({ cause: 'feed', outcome: 'Succeeded' });
  const [prompt, ...others] = await promptsOf(model, 'burst');
  for (const { id } of mails) expect(prompt).toContain(id);
  expect([others, (await site.status('agent', 'burst')).waitingChanges ?? 0]).toEqual([[], 0]);
  await site.kubectl.run('delete', 'agent', 'burst');
});

test('a steady stream still gets runs, and mail that comes while the operator is down is not lost', async ({
  site,
  model,
  mail,
}) => {
  await applyFed(site, mail, 'stream', '1s');
  const ids: string[] = [];
  await waitFor('a run amid the stream', async () => {
    ids.push((await mail.deliver({ subject: 'More' })).id);
    return (await promptsOf(model, 'stream')).length > 0;
  });

  await site.kubectl.run('scale', 'deployment', operator, '--replicas=0');
  await waitFor(
    'no operator',
    async () => !(await site.pods()).some(({ metadata }) => metadata!.name!.includes(operator)),
  );
  ids.push((await mail.deliver({ subject: 'While you were out' })).id);
  await site.kubectl.run('scale', 'deployment', operator, '--replicas=2');
  const prompts = await waitFor('the last mail', async () => {
    const prompts = await promptsOf(model, 'stream');
    return prompts.some((prompt) => prompt.includes(ids.at(-1)!)) && prompts;
  });
  expect(ids.map((id) => prompts.filter((prompt) => prompt.includes(id)).length)).toEqual(ids.map(() => 1));
  await site.kubectl.run('delete', 'agent', 'stream');
});

test('wiping status, or deleting and re-creating the Agent, resets no cap', async ({ site, model }) => {
  // Caps start afresh at midnight.
  const untilMidnight = 86_400_000 - (Date.now() % 86_400_000);
  if (untilMidnight < 120_000) await sleep(untilMidnight);
  const capped = agentOf('capped', {
    'spec.trigger': { every: '1s' },
    'spec.limits': { runsPerDay: 2 },
    'spec.runOnRequest': true,
  });
  const manifest = await alice.sign('capped.yaml', await site.agent(alice, 'capped', capped));
  await site.kubectl.apply(manifest);
  const { nextRunTime } = await waitForState(site, 'capped', 'RunCapReached');
  expect(await site.kubectl.run('get', 'agents')).toMatch(new RegExp(`capped .*RunCapReached .*${nextRunTime}`));

  await site.kubectl.patch('agent/capped', { status: null }, '--subresource=status');
  expect(await waitForState(site, 'capped', 'RunCapReached')).toMatchObject({ runsToday: 2 });
  await site.kubectl.run('delete', 'agent', 'capped');
  await site.waitForStatus('holder', 'alice', ({ agents }) => !agents);
  await site.kubectl.apply(manifest);
  await alice.attempt('agent', 'run', 'capped', '--cluster', '-n', site.namespace);
  await site.waitForStatus('agent', 'capped', ({ lastHandledRunRequest }) => lastHandledRunRequest);
  expect(await waitForState(site, 'capped', 'RunCapReached')).toMatchObject({ runsToday: 2, nextRunTime });
  expect(await promptsOf(model, 'capped')).toHaveLength(2);
});

test('a wrong schedule is refused with the field and the fix, and harms no other agent', async ({ site }) => {
  const apply = async (name: string, trigger: object) =>
    site.kubectl.apply(await site.agent(alice, name, { 'spec.trigger': trigger }));
  await expect(apply('wrong', { every: '2 hours' })).rejects.toThrow(/spec\.trigger\.every/);
  await expect(apply('wrong', { every: '1h', at: '@daily' })).rejects.toThrow(/spec\.trigger.*exactly one/);
  await apply('never', { at: '0 0 31 4 *' });
  await site.waitForCondition('agent', 'never', 'Stalled');
  const { conditions } = await site.status('agent', 'never');
  expect(conditions!.find(({ type }) => type === 'Stalled')!.message).toMatch(/trigger\.at.*never/);

  await site.applyAgent(
    alice,
    'healthy',
    agentOf('healthy', { 'metadata.labels': { team: 'a' }, 'spec.runOnRequest': true }),
  );
  expect(await site.waitForRun('healthy')).toMatchObject({ outcome: 'Succeeded' });
});

test('the cluster pauses, resumes and asks for runs by selector, without touching the spec', async ({ site }) => {
  const act = (verb: string) => alice.run('agent', verb, '-l', 'team=a', '-n', site.namespace);
  await act('pause');
  await waitForState(site, 'healthy', 'Paused');
  await act('resume');
  await act('run');
  expect(await site.waitForRun('healthy', 2)).toMatchObject({ cause: 'request', outcome: 'Succeeded' });
  expect((await site.kubectl.get<any>('agent/healthy')).metadata.generation).toBe(1);
});

test('100 timers lose and repeat no slot through ten dead leaders, two at once, and an API server restart', async ({
  site,
  model,
}) => {
  const everyMs = 30_000;
  const names = Array.from({ length: 100 }, (_, index) => `timer-${index}`);
  const timer = { 'metadata.labels': { kind: 'timer' }, 'spec.trigger': { every: `${everyMs / 1000}s` } };
  const manifests = await Promise.all(names.map((name) => site.agent(alice, name, agentOf(name, timer))));
  await site.kubectl.apply(await alice.sign('timers.yaml', manifests.join('---\n')));
  const statuses = async () =>
    Object.entries(await site.statuses('agent', 'kind=timer')).map(([name, status]): any => ({ name, ...status }));
  async function untilEachHasRunAgain() {
    const before = await statuses();
    const passed = async () =>
      (await statuses()).every(
        ({ admittedSlots }: any, index: number) => admittedSlots > (before[index].admittedSlots ?? 0),
      );
    await waitFor('a run of each agent', passed, { timeoutMs: 180_000 });
  }

  for (let kill = 0; kill < 10; kill++) await killLeader(site);

  const { metadata, spec } = await site.kubectl.get<any>(`deployment/${operator}`);
  spec.template.spec.containers[0].args.push('--lease-name=rival');
  spec.selector.matchLabels.rival = spec.template.metadata.labels.rival = 'true';
  const rights = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'] };
  const subjects = [
    { kind: 'ServiceAccount', name: spec.template.spec.serviceAccountName, namespace: metadata.namespace },
  ];
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'rival' } };
  await site.kubectl.apply([
    { ...rbac, kind: 'Role', rules: [rights] },
    {
      ...rbac,
      kind: 'RoleBinding',
      subjects,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'rival' },
    },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'rival' }, spec: { ...spec, replicas: 1 } },
  ]);
  await waitFor('a second leader', async () => (await site.lease('rival')).holderIdentity);
  await untilEachHasRunAgain();
  await site.kubectl.run('delete', 'deployment', 'rival');

  await site.cluster.restartApiServer();
  await untilEachHasRunAgain();

  await site.kubectl.patch('holder/alice', { spec: { paused: true } });
  const settled = await waitFor(
    'every run to end',
    async () => {
      const all = await statuses();
      return all.every(({ state, activeRun }: any) => /Paused/.test(state) && !activeRun) && all;
    },
    { timeoutMs: 120_000 },
  );
  const requests = (await model.requests()).map(({ body }) => body);
  for (const { name, schedule, admittedSlots, skippedSlots = 0, lastRuns } of settled) {
    const slots = lastRuns.map(({ dueAt }: any) => (Date.parse(dueAt) - Date.parse(schedule.since)) / everyMs);
    expect(slots).toEqual([...new Set<number>(slots.map(Math.round))].sort((a, b) => b - a));
    expect({ name, accounted: admittedSlots + skippedSlots }).toEqual({ name, accounted: slots[0] + 1 });
    // The pause may have caught the last one in the queue.
    const started = admittedSlots - (lastRuns[0].startedAt ? 0 : 1);
    expect({ name, runs: requests.filter((body) => body.includes(`[${name}]`)).length }).toEqual({
      name,
      runs: started,
    });
  }
}, 600_000);
