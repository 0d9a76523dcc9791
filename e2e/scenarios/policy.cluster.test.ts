import { join } from 'node:path';
import { afterAll, expect } from '@jest/globals';
import { execa } from 'execa';
import { removeVolume } from '../cluster/volumes.ts';
import { waitFor } from '../cluster/wait.ts';
import type { ServiceControl } from '../services/control-client.ts';
import { script } from '../services/script.ts';
import { Person } from '../support/person.ts';
import { scenario } from '../support/scenario.fixture.ts';
import type { Site } from '../support/site.ts';
import { askAbout, bash, holdfastOpen, postToSocket, toolResults, write } from './holder-open.fixture.ts';
import { Receiver, receiverValues } from '../support/receiver.ts';

const harnessRules = [
  { name: 'no-outside-mail', tool: 'mail.send', args: { '/to': { notGlob: '*@example.com' } }, verdict: 'deny' },
  { name: 'confirm-boss', tool: 'mail.send', args: { '/to': { equals: 'boss@example.com' } }, verdict: 'ask' },
  { name: 'team-mail', tool: 'mail.send', verdict: 'allow' },
];
const holderPolicy = `rules:
  - {name: no-drafts, tool: write, args: {/file_path: {glob: "*.denied"}}, verdict: deny}
  - {name: confirm-files, tool: write, args: {/file_path: {glob: "*.asked"}}, verdict: ask}
`;

let alice: Person, auditor: Person, receiver: Receiver;
let opened: Awaited<ReturnType<typeof holdfastOpen>>;

afterAll(() => opened?.stop());
const { test, beforeAll } = scenario('policy', {
  values: receiverValues,
  async harness(site) {
    [auditor, receiver] = await Promise.all([Person.create('auditor', site.dir), Receiver.start(site)]);
    return {
      'spec.storage.size': '512Mi',
      'spec.runtime.limits.storage': '64Mi',
      'spec.runtime.policy': { rules: harnessRules },
      'spec.runtime.auditors': [auditor.publicKey],
    };
  },
});

/** One call for each verdict, of a peer's tool and then of a built-in. `mark` tells each test's calls apart. */
const callsFor = (mark: string, directory: string) => [
  ...['team@example.com', 'eve@example.org', 'boss@example.com'].map((to) => ({
    tool: 'mail.send',
    args: { to, subject: mark, body: 'Hello.' },
  })),
  ...['allowed', 'denied', 'asked'].map((verdict) => write(`${directory}/${mark}.${verdict}`)),
];

async function recipients(mail: ServiceControl, mark: string): Promise<string[]> {
  const letters = (await mail.outbox()).filter((letter) => letter.includes(`Subject: ${mark}`));
  return letters.map((letter) => /^To: (\w+)/m.exec(letter)![1]).sort();
}

const answer = async (command: 'approve' | 'deny', about: string) =>
  alice.run(command, (await askAbout(alice, about)).id, '--yes');
const matching = (...texts: string[]) => texts.map((text) => expect.stringMatching(text));

async function shippedLines(): Promise<string[]> {
  const batches = (await receiver.bodies('/v1/logs')).map((body) => JSON.parse(body));
  return batches.flatMap((batch) => batch.resourceLogs[0].scopeLogs[0].logRecords.map(({ body }) => body.stringValue));
}

async function shipAll(site: Site): Promise<string> {
  const [{ head }] = (await alice.json<any>('ledger', '--verify')).ledgers;
  await waitFor('the newest entry to be shipped', async () => (await shippedLines()).join().includes(head.hash));
  const { ledger } = await site.waitForStatus('holder', 'alice', ({ ledger }) => ledger.seq >= head.seq);
  await waitFor('the head to be shipped', async () => (await shippedLines()).join().includes(ledger.hash));
  return `${ledger.seq}:${ledger.hash}`;
}

beforeAll(async ({ site, model }) => {
  alice = await site.addHolder('alice');
  await site.consent(alice, '--policy', await alice.write('policy.yaml', holderPolicy));
  opened = await holdfastOpen(alice, model);
});

test('in a run, each verdict holds for a tool and a built-in, and an approval passes once', async ({
  site,
  model,
  mail,
}) => {
  const prompt = script(...callsFor('in-run', 'runs'));
  await site.applyAgent(alice, 'clerk', { 'spec.policy': undefined, 'spec.prompt': prompt });
  await site.waitForRun('clerk');
  const [sent, outside, boss, written, draft, asked] = [
    '"sent"',
    `Denied by the harness's rule "no-outside-mail"`,
    `Held by the harness's rule "confirm-boss"`,
    'Created file|Updated file',
    `Denied by the holder's rule "no-drafts"`,
    `Held by the holder's rule "confirm-files"`,
  ];
  expect(await toolResults(model, 'in-run', 6)).toEqual(matching(sent, outside, boss, written, draft, asked));
  expect(await recipients(mail, 'in-run')).toEqual(['team']);

  // The scripted model makes all six calls again in each follow-up run.
  await answer('approve', 'boss@');
  await site.waitForRun('clerk', 2);
  expect((await toolResults(model, 'in-run', 6)).filter((_, step) => step % 3 === 2)).toEqual(matching(sent, asked));
  await answer('approve', 'in-run.asked');
  await site.waitForRun('clerk', 3);
  expect((await toolResults(model, 'in-run', 6)).filter((_, step) => step % 3 === 2)).toEqual(matching(boss, written));
  expect(await recipients(mail, 'in-run')).toEqual(['boss', 'team', 'team', 'team']);
  await answer('deny', 'boss@');
});

test('inside a subagent each verdict holds, and an ask waits for the wallet', async ({ mail }) => {
  const delegate = {
    tool: 'subagent',
    args: { description: 'Work', prompt: script(...callsFor('in-child', 'files')) },
  };
  const conversation = opened.converse(delegate, bash('ls files'));
  const { id } = await askAbout(alice, 'boss@');
  expect(await recipients(mail, 'in-child')).toEqual(['team']);
  await alice.run('approve', id, '--yes');
  await answer('approve', 'in-child.asked');

  const [report, files] = await conversation;
  expect(report).toMatch(/"sent".*no-outside-mail.*"sent".*Created file.*no-drafts.*Created file/s);
  expect(files).toBe('in-child.allowed\nin-child.asked\n');
  expect(await recipients(mail, 'in-child')).toEqual(['boss', 'team']);
});

test("a client that speaks straight to the worker's socket gets the same verdicts", async ({ mail }) => {
  const steps = callsFor('direct', 'files').map((call) =>
    postToSocket(call.tool === 'write' ? '/policy/check' : '/tools/call', call),
  );
  const conversation = opened.converse(...steps);
  await answer('deny', 'boss@');
  await answer('approve', 'direct.asked');
  expect(await conversation).toEqual(
    matching(
      '"sent"',
      'Denied.*no-outside-mail',
      'confirm-boss.*did not approve',
      '"allow":true',
      'Denied.*no-drafts',
      '"allow":true',
    ),
  );
  expect(await recipients(mail, 'direct')).toEqual(['team']);
  await opened.stop();
});

test('holdfast ledger lists, filters and verifies what the pod holds', async () => {
  const { verified, entries } = await alice.json<any>('ledger');
  expect(verified).toBe(true);
  expect(new Set(entries.map(({ kind }) => kind))).toEqual(
    new Set(['consent', 'definition', 'run', 'peer', 'decision', 'ask']),
  );
  const denied = await alice.run('ledger', '--verdict', 'deny', '--tool', 'mail.*', '--since', '24h');
  expect(
    denied.match(/Refused mail.send .*eve@example.org.* deny by the harness's rule "no-outside-mail"/g),
  ).toHaveLength(5);
  expect(denied).not.toMatch(/Allowed|no-drafts/);
});

test('a sink that is down for a while loses nothing', async ({ site }) => {
  await shipAll(site);
  await receiver.turn('down');
  const before = (await shippedLines()).length;
  await alice.run('agent', 'run', 'clerk', '--wait');
  await waitFor('the operator to try twice', async () => (await receiver.refused()) >= 2);
  expect(await shippedLines()).toHaveLength(before);

  await receiver.turn('up');
  const head = await shipAll(site);
  const file = await alice.write('shipped.jsonl', `${(await shippedLines()).join('\n')}\n`);
  const [shipped, inPod] = [await alice.json<any>('ledger', file, '--head', head), await alice.json<any>('ledger')];
  expect(shipped.entries.length).toBeGreaterThan(before);
  expect(shipped.entries).toEqual(inPod.entries);
});

test('an older copy of the volume gives RolledBack, and no run until the holder accepts', async ({ site, model }) => {
  const [volume, backup] = [
    await site.cluster.volumeFile(site.namespace, 'volume-main-0'),
    join(site.dir, 'backup.img'),
  ];
  await site.applyAgent(alice, 'ticker', {
    'spec.trigger': undefined,
    'spec.runOnRequest': true,
    'spec.prompt': script({ say: 'Tick.' }),
  });
  await site.waitForStatus('agent', 'ticker', ({ acceptedDigest }) => acceptedDigest);
  await site.shell('main-0', 'sync');
  await execa`cp --sparse=always ${volume} ${backup}`;
  await alice.run('agent', 'run', 'ticker', '--wait');
  // What has not been shipped goes with the newer disk, and the auditor below would rightly miss it.
  await shipAll(site);

  // The operator would start the pod again at once.
  await site.kubectl.run('scale', 'deployment/holdfast-operator', '--replicas=0');
  await site.kubectl.run(
    'wait',
    'pod',
    '--selector=app.kubernetes.io/name=holdfast-operator',
    '--for=delete',
    '--timeout=60s',
  );
  await site.kubectl.run('scale', 'statefulset/main', '--replicas=0');
  await site.kubectl.run('wait', 'pod/main-0', '--for=delete', '--timeout=120s');
  await execa`cp --sparse=always ${backup} ${volume}`;
  const { stdout: device } = await site.cluster.onNode('losetup', [
    '--noheadings',
    '--output=NAME',
    '--associated',
    volume,
  ]);
  await site.cluster.onNode('blockdev', ['--flushbufs', device.trim()]);
  await site.kubectl.run('scale', 'deployment/holdfast-operator', 'statefulset/main', '--replicas=1');
  await site.waitForStatus('holder', 'alice', ({ state }) => state === 'AwaitingWallet');

  const asked = (await model.requests()).length;
  expect((await alice.attempt('wallet', 'serve', '--once')).stdout).toContain('--accept-restore');
  await site.waitForStatus('holder', 'alice', ({ state }) => state === 'RolledBack');
  await site.kubectl.run('annotate', 'agent/ticker', `holdfast.dev/run-requested-at=${Date.now()}`);
  await site.waitForStatus('agent', 'ticker', ({ state }) => state === 'RolledBack');
  expect((await alice.attempt('agent', 'run', 'ticker')).exitCode).toBe(1);
  expect((await alice.attempt('consent', '--allow-simulated', '--yes')).exitCode).toBe(1);
  expect(await model.requests()).toHaveLength(asked);

  await site.consent(alice, '--accept-restore');
  await waitFor('the run that was asked for', async () => (await model.requests()).length > asked);
  expect(await alice.run('ledger', '--kind', 'consent')).toContain('Restore accepted');
});

test('with the pod and its volume gone, an auditor learns why a call was allowed, and finds tampering', async ({
  site,
}) => {
  const head = await shipAll(site);
  const volume = await site.kubectl.run('get', 'pvc/volume-main-0', '--output=jsonpath={.spec.volumeName}');
  await site.kubectl.run('delete', 'harness/main', 'pvc/volume-main-0', '--cascade=foreground', '--timeout=120s');
  await site.kubectl.run('delete', `pv/${volume}`);
  await removeVolume(site.cluster.onNode, volume);

  const lines = [...new Set(await shippedLines())];
  expect(lines.join()).not.toMatch(/mail\.send|example\.com|in-child|clerk|confirm-boss/);
  const audit = async (given: string[], ...flags: string[]) =>
    auditor.attempt('ledger', await auditor.write('shipped.jsonl', `${given.join('\n')}\n`), '--head', head, ...flags);

  const reading = await audit(lines, '--agent', 'clerk', '--tool', 'mail.send', '-o', 'json');
  const { entries, problems } = JSON.parse(reading.stdout);
  expect(problems).toEqual([]);
  const allowed = entries.filter(({ allowed, args }) => allowed && args.to === 'boss@example.com');
  expect(allowed).toMatchObject([
    {
      verdict: 'ask',
      rule: 'confirm-boss',
      authority: 'harness',
      policyDigest: expect.stringMatching(/^[0-9a-f]{64}$/),
    },
  ]);
  expect(entries).toContainEqual(expect.objectContaining({ kind: 'ask', action: 'approved', ask: allowed[0].ask }));

  const edited = lines[5].replace(/(?<="body":")./, (letter) => (letter === 'A' ? 'B' : 'A'));
  for (const [given, finding] of [
    [lines.with(5, edited), 'edited or forged'],
    [lines.toSpliced(5, 1), 'entry 6 missing'],
    [lines.toSpliced(5, 2, lines[6], lines[5]), 'out of order'],
  ]) {
    expect(await audit(given, '--verify')).toMatchObject({ exitCode: 1, stdout: expect.stringContaining(finding) });
  }
});
