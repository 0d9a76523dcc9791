import { expect } from '@jest/globals';
import { waitFor } from '../cluster/wait.ts';
import { script } from '../services/script.ts';
import type { Person } from '../support/person.ts';
import { scenario } from '../support/scenario.fixture.ts';
import type { Site } from '../support/site.ts';

const { test, beforeAll } = scenario('consent', { harness: { 'spec.replicas': 2 } });
let alice: Person;

async function replace(site: Site, ...pods: string[]) {
  await site.deletePods(pods);
  for (const pod of pods)
    await waitFor(
      `${pod} to come back`,
      () => site.kubectl.run('wait', `pod/${pod}`, '--for=condition=Ready', '--timeout=60s'),
      { timeoutMs: 120_000 },
    );
}

/** Asked for by the cluster, so that no wallet takes part. */
async function nextRun(site: Site) {
  const before = (await site.status('agent', 'count')).lastRuns?.length ?? 0;
  await site.kubectl.run('annotate', 'agent/count', '--overwrite', `holdfast.dev/run-requested-at=${Date.now()}`);
  return (await site.waitForRun('count', before + 1)).outcome;
}

const waitForCopy = (site: Site) => site.waitForStatus('holder', 'alice', ({ consentCopy }) => consentCopy);

beforeAll(async ({ site }) => {
  alice = await site.addHolder('alice');
  await site.consent(alice);
  const prompt = script({ tool: 'write', args: { file_path: 'runs/{{run}}.md', content: 'Here.' } });
  await site.applyAgent(alice, 'count', {
    'spec.trigger': undefined,
    'spec.runOnRequest': true,
    'spec.prompt': prompt,
  });
  expect(await nextRun(site)).toBe('Succeeded');
});

test('with the wallet offline, deleting either pod costs no consent, and the next run happens', async ({ site }) => {
  const { pod: home } = await site.status('holder', 'alice');
  for (const pod of [home === 'main-0' ? 'main-1' : 'main-0', home!]) {
    await waitForCopy(site);
    await replace(site, pod);
    expect(await nextRun(site)).toBe('Succeeded');
  }
});

test('with every pod gone the Holder says AwaitingWallet, and wallet serve mends it', async ({ site }) => {
  await replace(site, 'main-0', 'main-1');
  await site.waitForStatus('holder', 'alice', ({ state }) => state === 'AwaitingWallet');
  await site.waitForStatus('agent', 'count', ({ state }) => state === 'AwaitingWallet');

  const serving = alice.attempt('wallet', 'serve');
  try {
    await site.waitForCondition('holder', 'alice', 'Consented');
  } finally {
    serving.kill();
    await serving;
  }
  expect(await nextRun(site)).toBe('Succeeded');
  expect(await alice.json('agent', 'runs', 'count')).toHaveLength(4);
});

test('a revoked consent does not come back by itself, and a restored backup finds the folder', async ({ site }) => {
  await alice.run('wallet', 'backup', 'backup.json');
  await alice.run('revoke', '--yes');
  await site.waitForStatus('holder', 'alice', ({ state, folder }) => state === 'Revoked' && folder === 'Locked');
  await alice.attempt('wallet', 'serve', '--once');
  expect((await site.status('holder', 'alice')).state).toBe('Revoked');

  await alice.run('wallet', 'restore', 'backup.json', '--wallet', 'restored.json');
  await site.consent(alice, '--wallet', 'restored.json');
  expect(await nextRun(site)).toBe('Succeeded');
});

test('a pod that cannot start serves its reason, and the operator shows it', async ({ site }) => {
  // This node has no TEE, so a runtime that claims hardware can get no evidence.
  const guests = [{ snp: { measurement: 'ab'.repeat(48) } }];
  await site.applyHarness({
    'metadata.name': 'hardware',
    'spec.replicas': 1,
    'spec.runtime.platform': 'snp',
    'spec.runtime.guests': guests,
  });
  const { pods } = await site.waitForStatus(
    'harness',
    'hardware',
    ({ pods }) => pods?.[0]?.state === 'EvidenceUnavailable',
  );
  const { status } = await site.kubectl.get<any>(`pod/${pods![0].name}`);
  expect(status.containerStatuses).toMatchObject([{ ready: false, restartCount: 0 }]);
});
