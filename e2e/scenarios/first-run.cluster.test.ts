import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { execa } from 'execa';
import { waitFor } from '../cluster/wait.ts';
import { onLoopback } from '../services/on-loopback.ts';
import { script } from '../services/script.ts';
import { everyLog, everyObject } from '../support/host-view.ts';
import type { Person } from '../support/person.ts';
import { scenario } from '../support/scenario.fixture.ts';
import type { Site } from '../support/site.ts';
import { applyRelayingPeer, bytesReceivedBy } from './relaying-peer.fixture.ts';

const marker = `marker-${randomBytes(12).toString('hex')}`;
const pod = 'main-0';
let alice: Person;

const { test, beforeAll } = scenario('first-run', {
  async harness(site) {
    await Promise.all([
      site.applyFront('mail', { name: 'lookalike' }),
      site.applyFront('mail', {
        name: 'everything',
        'upstream.container.command': ['node', ...onLoopback, '/opt/demo/everything.js'],
        'upstream.container.env': { PORT: '8000' },
      }),
      applyRelayingPeer(site, 'relayed', 'mail'),
    ]);
    const tool = (name: string, peer: object) => ({ name, url: `https://${name}:8443/mcp`, peer });
    const pinnedToMail = { identities: [site.fronts.get('mail')?.identity] };
    return {
      'spec.storage.size': '512Mi',
      'spec.runtime.limits.storage': '64Mi',
      'spec.runtime.tools': [
        ...['mail', 'lookalike', 'relayed'].map((name) => tool(name, pinnedToMail)),
        tool('everything', { publisher: site.publisher.publicKey }),
      ],
    };
  },
});

async function reportsOf(holder: Person, agent: string): Promise<string> {
  const runs = join(await holder.pull(agent), 'runs');
  return readdirSync(runs)
    .map((name) => readFileSync(join(runs, name), 'utf8'))
    .join('\n');
}

const waitForState = (site: Site, agent: string, state: string) =>
  site.waitForStatus('agent', agent, (status) => status.state === state);

beforeAll(async ({ site, mail }) => {
  await mail.deliver({ subject: 'Is the boiler fixed?', body: `The reference is ${marker}.` });
  alice = await site.addHolder('alice');
  await site.consent(alice);
  await site.applyAgent(alice, 'inbox-triage');
  await site.waitForRun('inbox-triage');
});

test('the example agent succeeds, and its report depends on the mail', async ({ site }) => {
  expect(await site.waitForRun('inbox-triage')).toMatchObject({ outcome: 'Succeeded', cause: 'timer' });
  const report = await reportsOf(alice, 'inbox-triage');
  expect(report).toContain("The shop's certificate expires today");
  expect(report).toContain(marker);
  expect(await alice.run('agent', 'logs', 'inbox-triage')).toContain('I triaged 5 mails');
});

test("agent.md and the agent's skills reach the model", async ({ model }) => {
  const requests = (await model.requests()).map(({ body }) => body);
  expect(requests[0]).toContain('Load the triage skill and follow it.');
  expect(requests[0]).toContain('Sort an inbox by what needs attention first');
  expect(requests.at(-1)).toContain('Put each under one heading');
});

test('a marker from the mail is not on the block device, in any object, or in logs or metrics', async ({ site }) => {
  await site.shell(pod, 'sync');
  const device = await site.cluster.volumeFile(site.namespace, `volume-${pod}`);
  const onDevice = async (text: string) =>
    !(await execa({ reject: false })`grep --quiet --fixed-strings --binary-files=binary ${text} ${device}`).failed;
  const metrics = await (
    await fetch(`http://127.0.0.1:${await site.forward('deployment/holdfast-operator', 8080)}/metrics`)
  ).text();
  const [objects, logs] = await Promise.all([everyObject(site), everyLog(site)]);

  // Each search can find what is there.
  expect(await onDevice('lost+found')).toBe(true);
  expect(objects).toContain('inbox-triage');
  expect(logs).toContain('The mail server is at');
  expect(metrics).toContain('holdfast_');

  expect(await onDevice(marker)).toBe(false);
  for (const text of [objects, logs, metrics]) expect(text).not.toContain(marker);
});

test('an unsigned agent does not run, and says why', async ({ site, model }) => {
  await site.kubectl.apply(await site.agent(alice, 'unsigned', { 'spec.prompt': 'Nobody signed this.' }));
  const status = await waitForState(site, 'unsigned', 'Unsigned');
  expect(status.acceptedDigest).toBeUndefined();
  expect(status.lastRuns ?? []).toEqual([]);
  expect(JSON.stringify(await model.requests())).not.toContain('Nobody signed this.');
});

test('an edit that the holder did not sign does not run, and says why', async ({ site, model }) => {
  await site.applyAgent(alice, 'edited', { 'spec.prompt': script({ say: 'As signed.' }) });
  await site.waitForRun('edited');
  await site.kubectl.patch('agent/edited', { spec: { prompt: 'The host wrote this.' } });
  await site.waitForCondition('agent', 'edited', 'Stalled');
  const status = await site.status('agent', 'edited');
  expect(status.state).toBe('BadSignature');
  expect(status.acceptedDigest).not.toBe(status.desiredDigest);

  await alice.run('agent', 'run', 'edited', '--wait');
  const requests = await model.requests();
  expect(requests.at(-1)?.body).toContain('As signed.');
  expect(JSON.stringify(requests)).not.toContain('The host wrote this.');
});

test('a wallet that was not told to allow simulation sends no key', async ({ site }) => {
  const carol = await site.addHolder('carol');
  await site.waitForStatus('holder', 'carol', ({ state }) => state === 'AwaitingConsent');
  const files = () => site.shell(pod, 'find /run/holdfast-pod/disk -maxdepth 2 | sort');
  const before = await files();

  const refusal = await carol.attempt('consent', '-n', site.namespace, '--yes');
  expect(refusal.exitCode).toBe(1);
  expect(refusal.stderr).toContain('--allow-simulated');
  expect(await files()).toBe(before);
  expect(await site.status('holder', 'carol')).toMatchObject({ state: 'AwaitingConsent' });

  await site.consent(carol);
  expect(await files()).not.toBe(before);
});

async function refusedPeer(site: Site, tool: string) {
  await site.applyAgent(alice, tool, { 'spec.tools': [tool], 'spec.prompt': script({ tool: `${tool}.list` }) });
  await waitForState(site, tool, 'PeerUnavailable');
  const peerIn = (status: any) => status.pods?.[0]?.peers?.find(({ name }: any) => name === tool);
  const judged = (status: any) => !['Unreachable', 'NotAttempted', undefined].includes(peerIn(status)?.attestation);
  const peer = peerIn(await site.waitForStatus('harness', 'main', judged));
  await site.kubectl.run('delete', `agent/${tool}`);
  return peer;
}

test('a peer with another identity receives no request', async ({ site, mail }) => {
  const lookalike = await site.control('lookalike');
  expect(await refusedPeer(site, 'lookalike')).toMatchObject({ attestation: 'IdentityNotPinned' });
  expect(await lookalike.requests()).toEqual([]);
  expect(await mail.requests()).not.toEqual([]);
});

test('a peer with evidence from another connection receives no byte after the greeting', async ({ site }) => {
  expect(await refusedPeer(site, 'relayed')).toMatchObject({ attestation: 'BindingMismatch' });
  const connections = await bytesReceivedBy(site, 'relayed');
  expect(connections).not.toEqual([]);
  for (const bytes of connections) {
    expect(JSON.parse(bytes.subarray(4).toString())).toEqual({ version: 1, context: expect.any(String) });
  }
});

test('a third-party MCP server works as a tool behind the front', async ({ site }) => {
  await site.applyAgent(alice, 'adder', {
    'spec.tools': ['everything'],
    'spec.prompt': script(
      { tool: 'everything.get-sum', args: { a: 1200, b: 34 } },
      { tool: 'write', args: { file_path: 'runs/sum.md', content: '{{result}}' } },
    ),
  });
  expect(await site.waitForRun('adder')).toMatchObject({ outcome: 'Succeeded' });
  expect(await reportsOf(alice, 'adder')).toContain('is 1234');
});

test('a worker has no network, sees no other holder or agent, and cannot change its definition', async ({
  site,
  model,
}) => {
  const bob = await site.addHolder('bob');
  await site.consent(bob);
  const keep = { tool: 'write', args: { file_path: 'state/note-of-bob', content: 'private' } };
  await site.applyAgent(bob, 'bobs', { 'spec.prompt': script(keep, { say: 'Later.', delayMs: 240_000 }) });
  await site.applyAgent(alice, 'watched', { 'spec.prompt': script({ say: 'Watched.', delayMs: 240_000 }) });
  await waitFor('both runs to be under way', async () => {
    const bodies = (await model.requests()).map(({ body }) => body);
    return (
      bodies.some((body) => body.includes('Watched.')) && bodies.filter((body) => body.includes('Later.')).length > 1
    );
  });

  // The file tools have a fence of their own. This goes around it, with a shell in the worker's place.
  const workerOf = async (agent: string) => {
    const found = `for p in $(pgrep -x 'node|MainThread'); do [ -d /proc/$p/root/folder/agents/${agent} ] && echo $p; done; true`;
    const pid = await site.shell(pod, found);
    return { pid, uid: await site.shell(pod, `ps -o uid= -p ${pid} | tr -d ' '`) };
  };
  const [own, other] = [await workerOf('watched'), await workerOf('bobs')];
  const as = ({ pid, uid }: typeof own, command: string) =>
    site.kubectl.run(
      'exec',
      pod,
      '--',
      'nsenter',
      '-t',
      pid,
      '-m',
      '-n',
      '-p',
      '-i',
      '-r',
      '-S',
      uid,
      '-G',
      uid,
      'sh',
      '-c',
      command,
    );
  expect(new Set(['0', own.uid, other.uid]).size).toBe(3);
  expect(await site.shell(pod, `grep CapEff /proc/${own.pid}/status`)).toMatch(/\s0+$/);

  const modelAddress = await site.kubectl.run('get', 'service/model', '--output=jsonpath={.spec.clusterIP}');
  const dial = (host: string) =>
    `node -e 'net.connect(8443, "${host}", function () { console.log("open"); this.destroy() }).on("error", (e) => console.log(e.code))'`;
  expect(await site.shell(pod, dial(modelAddress))).toBe('open');
  expect(await as(own, dial(modelAddress))).toBe('ENETUNREACH');
  expect(await as(own, dial('127.0.0.1'))).toMatch(/ECONNREFUSED|ENETUNREACH/);

  const search =
    'find / -path /proc -prune -o \\( -name note-of-bob -o -name agent.md -o -type b \\) -print 2>/dev/null; true';
  expect(await as(other, search)).toContain('note-of-bob');
  expect(await as(own, search)).toBe('/folder/agents/watched/agent.md');
  expect(await as(own, 'ls /folder/agents')).toBe('watched');

  const inFolder = (command: string) => as(own, `cd /folder/agents/watched && ${command}`);
  await inFolder('echo allowed >state/note');
  for (const change of [
    'echo changed >>agent.md',
    'rm agent.yaml',
    'mv .agents state/',
    'echo changed >>.agents/skills/triage/SKILL.md',
    'mkdir /folder/skills/planted',
  ]) {
    await expect(inFolder(change)).rejects.toThrow(/Read-only file system|Permission denied|busy/);
  }
  await site.kubectl.run('delete', 'agent/watched', 'agent/bobs');
});

test('the folder locks when its workers stop', async ({ site }) => {
  await site.applyAgent(alice, 'brief', { 'spec.prompt': script({ say: 'Done.', delayMs: 5000 }) });
  await site.waitForStatus('holder', 'alice', ({ folder }) => folder === 'Open');
  const sealingProcesses = () => site.shell(pod, 'pgrep --count gocryptfs; true');
  expect(await sealingProcesses()).not.toBe('0');
  expect(await site.shell(pod, 'cat /proc/1/mounts')).toContain('gocryptfs');

  await site.waitForRun('brief');
  await site.waitForStatus('holder', 'alice', ({ folder }) => folder === 'Locked', 240_000);
  await waitFor('every folder to lock', async () => (await sealingProcesses()) === '0');
  expect(await site.shell(pod, 'cat /proc/1/mounts')).not.toContain('gocryptfs');
  const leftovers = 'gateway=$(pgrep --oldest --parent 1); ps --ppid 1,$gateway -o pid= | grep -vw $gateway; true';
  await waitFor('the gateway to have no child, alive or dead', async () => !(await site.shell(pod, leftovers)), {
    timeoutMs: 30_000,
  });
});

test('a second reconcile of a settled object writes nothing', async ({ site }) => {
  const kinds = 'harnesses,holders,agents,statefulsets,services,networkpolicies,secrets,pvc';
  const output = '--output=jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.resourceVersion}{"\\n"}{end}';
  const versions = () => site.kubectl.run('get', kinds, output);
  const settled = await waitFor('everything to settle', async () => {
    const earlier = await versions();
    await sleep(3000);
    return (await versions()) === earlier && earlier;
  });

  // A new operator reconciles every object again.
  await site.kubectl.run('rollout', 'restart', 'deployment/holdfast-operator');
  await site.waitUntilReady();
  const port = await site.forward('deployment/holdfast-operator', 8080);
  const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  await waitFor('agents to be reconciled', async () =>
    /reconcile_total{controller="agent",result="success"} [1-9]/.test(await metrics()),
  );
  await sleep(5000);
  expect(await versions()).toBe(settled);
  // It renews its lease with PUT.
  expect(await metrics()).not.toMatch(/method="(POST|PATCH|DELETE)"/);
});
