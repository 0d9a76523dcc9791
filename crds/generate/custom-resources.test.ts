import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { type ControlPlane, startControlPlane } from '../../e2e/cluster/control-plane.ts';
import { agentSchema, definitionDigest, definitionOf } from '../agent.ts';
import { digestOf } from '../digest.ts';
import { agent, agentYaml, harness, harnessYaml, holder, holderYaml, wrongResources } from '../examples.fixture.ts';
import { harnessSchema } from '../harness.ts';
import { holderSchema } from '../holder.ts';
import { awkwardText } from '../text.fixture.ts';
import { readYaml, writeYaml } from '../yaml-text.ts';

let plane: ControlPlane;
let chart: string;

const apply = async (text: string): Promise<any> =>
  JSON.parse(
    (await plane.kubectl.spawn('kubectl', ['apply', '--server-side', '-f-', '-ojson'], { input: text })).stdout,
  );
const refusalOf = (resource: object) =>
  apply(writeYaml(resource)).then(
    () => 'accepted',
    (error) => error.stderr,
  );
const digestOfAgent = (resource: unknown) => definitionDigest(definitionOf(agentSchema.parse(resource)));

beforeAll(async () => {
  plane = await startControlPlane();
  chart = await mkdtemp(join(tmpdir(), 'crds-'));
  await mkdir(join(chart, 'templates'));
  await cp(join(import.meta.dirname, '../../charts/holdfast/templates/crds'), join(chart, 'templates'), {
    recursive: true,
  });
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: crds\nversion: 0.0.1\n');
  await writeFile(join(chart, 'values.yaml'), 'crds: {install: true}\n');
  await plane.kubectl.helm('install', 'crds', chart, '--wait');
}, 300_000);

afterAll(async () => {
  await plane?.stop();
  await rm(chart, { recursive: true, force: true });
});

describe('what the API server stores', () => {
  test.each([
    ['a full Harness', harnessYaml, harnessSchema],
    ['a full Holder', holderYaml, holderSchema],
    ['a full Agent', agentYaml, agentSchema],
    ['a minimal Harness', writeYaml(harness()), harnessSchema],
    ['a minimal Holder', writeYaml(holder()), holderSchema],
    ['a minimal Agent', writeYaml(agent()), agentSchema],
  ])('%s gets exactly the defaults that its file gets, and an unobserved status', async (_, text, schema) => {
    const stored = await apply(text);
    expect(digestOf(stored.spec)).toBe(digestOf(readYaml(text, 'file').parse(schema).spec));
    expect(stored.status).toEqual({ observedGeneration: -1 });
  });

  test('durations, schedules and values of any type keep their spelling', async () => {
    const args = { '/a': { equals: 1.5 }, '/b': { equals: true }, '/c': { equals: 'on' } };
    const spec = {
      trigger: { at: '0 17 * * fri', timeZone: 'America/Argentina/Buenos_Aires' },
      debounce: '1d',
      minInterval: '2160h',
      policy: { rules: [{ name: 'r', tool: '*', args, verdict: 'deny' }] },
    };
    expect((await apply(writeYaml(agent(spec, 'spelling')))).spec).toMatchObject(spec);
  });

  test("a pod's scheduling fields pass through whole", async () => {
    const pod = {
      resources: { limits: { cpu: 2, memory: '8Gi' } },
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] } } },
      tolerations: [{ key: 'tee', operator: 'Exists' }],
    };
    expect((await apply(writeYaml(harness({}, 'placed', { pod })))).spec.pod).toEqual(pod);
  });

  test.each([
    ['create', [], /(?!)/g],
    // The API server reads this request as YAML, which cannot hold these three unescaped.
    ['apply', ['--server-side'], /[\x7f\x85\uffff]/g],
  ])(
    'awkward text reaches the stored object unchanged, through our writer and kubectl %s',
    async (verb, flags, unfit) => {
      const texts = (await fc.sample(awkwardText, { seed: 1, numRuns: 2000 })).map((text) => text.replace(unfit, ''));
      const filesOf = (skill: number) => ({ ...texts.slice(skill * 250, skill * 250 + 250) });
      const skills = Object.fromEntries(Array.from({ length: 8 }, (_, skill) => [`s${skill}`, filesOf(skill)]));
      const input = writeYaml(agent({ skills }, `awkward-${verb}`));
      const { stdout } = await plane.kubectl.spawn('kubectl', [verb, ...flags, '-f-', '-ojson'], { input });
      expect(JSON.parse(stdout).spec.skills).toEqual(skills);
    },
  );

  test.each([
    ['CRLF and a byte-order mark', (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['no final newline', (text: string) => text.trimEnd()],
    ['yes for true', (text: string) => `${text}  runOnRequest: yes\n`],
  ])('a file with %s has the digest of the stored object', async (_, save) => {
    const text = save(writeYaml(agent({ instructions: 'One.\nTwo.\n' }, 'saved')));
    expect(digestOfAgent(await apply(text))).toBe(digestOfAgent(readYaml(text, 'file').parse(agentSchema)));
  });

  test('the largest policy fits the CEL budget', async () => {
    const args = { '/to': { glob: '*' }, '/message/subject': { notGlob: 'x*' } };
    const rules = Array.from({ length: 1000 }, (_, index) => ({ name: `r${index}`, tool: '*', args, verdict: 'ask' }));
    expect(await refusalOf(agent({ policy: { rules } }, 'many-rules'))).toBe('accepted');
  });
});

describe('what the API server refuses', () => {
  test.each(wrongResources)('%s, with the field and the fix', async (_, resource, field, fix) => {
    const refusal = await refusalOf({ ...resource, metadata: { ...resource.metadata, namespace: 'kube-public' } });
    expect(refusal).toContain(field);
    expect(refusal).toContain(fix);
  });

  test('an unknown field', async () => {
    expect(await refusalOf(agent({ min_interval: '1h' }))).toContain('min_interval');
  });

  test('two conditions on one argument', async () => {
    const rules = [{ name: 'r', tool: '*', args: { '/to': { glob: 'a', notGlob: 'b' } }, verdict: 'deny' }];
    expect(await refusalOf(agent({ policy: { rules } }))).toContain('spec.policy.rules[0].args./to');
  });

  test('an object name too long to be a folder name, unless the folder is named', async () => {
    expect(await refusalOf(agent({}, 'a'.repeat(65)))).toContain('spec.name');
    expect(await refusalOf(agent({ name: 'Короткое имя' }, 'a'.repeat(65)))).toBe('accepted');
  });

  test("a change of a Holder's key or harness, or of an Agent's holder", async () => {
    await plane.kubectl.apply([holder({}, 'fixed'), agent({}, 'fixed')]);
    expect(await refusalOf(holder({ publicKey: `ed25519:${'B'.repeat(43)}` }, 'fixed'))).toContain('another holder');
    expect(await refusalOf(holder({ harness: 'other' }, 'fixed'))).toContain('cannot change');
    expect(await refusalOf(agent({ holder: 'bob' }, 'fixed'))).toContain('cannot change');
  });
});

describe('kubectl', () => {
  test('get agents says why an agent is not running, and when it will', async () => {
    await plane.kubectl.apply([agent({}, 'capped')]);
    const status = { state: 'RunCapReached', trigger: 'every 5m', nextRunTime: '2099-01-02T00:00:00Z', runsToday: 144 };
    await plane.kubectl.patch('agent/capped', { status }, '--subresource=status');
    expect(await plane.kubectl.run('get', 'agent/capped')).toMatch(
      /RunCapReached +every 5m +2099-01-02T00:00:00Z +144/,
    );
  });

  test('scale sets the replicas of a Harness', async () => {
    await plane.kubectl.apply([harness({}, 'scaled')]);
    await plane.kubectl.run('scale', 'harness/scaled', '--replicas=3');
    expect(await plane.kubectl.get('harness/scaled')).toMatchObject({ spec: { replicas: 3 } });
  });
});

describe('the chart', () => {
  test('leaves the CRDs out when told to', async () => {
    expect(await plane.kubectl.helm('template', chart, '--set=crds.install=false')).not.toContain('kind:');
  });

  test('upgrades the CRDs, and keeps them and their objects on uninstall', async () => {
    await plane.kubectl.apply([agent({}, 'kept')]);
    const file = join(chart, 'templates/agents.yaml');
    await writeFile(file, (await readFile(file, 'utf8')).replace('An agent of one holder', 'Upgraded'));
    await plane.kubectl.helm('upgrade', 'crds', chart);
    await plane.kubectl.helm('uninstall', 'crds');
    expect(await plane.kubectl.run('get', 'crd/agents.holdfast.dev', '-oyaml')).toContain('Upgraded');
    expect(await plane.kubectl.run('get', 'agent/kept', '-oname')).toBe('agent.holdfast.dev/kept');
  });
});
