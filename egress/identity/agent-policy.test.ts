import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { parse as parseToml } from 'smol-toml';
import { installTools, toolPath } from '../../e2e/cluster/tools.ts';
import { capturedJson, describeCaptured } from '../evidence/captured.fixture.ts';
import { frontConfiguration, image, runtimeConfiguration, snpGuest } from './configuration.fixture.ts';
import { measure } from './initdata.ts';
import { copyFile, createRequestsOf, createSandbox, eth0, lifeOf, type Request } from './kata-requests.fixture.ts';

const dir = mkdtempSync(join(tmpdir(), 'holdfast-policy-'));
beforeAll(() => installTools('opa'), 600_000);
afterAll(() => rmSync(dir, { recursive: true }));

/** Each request is judged in the state given, or in a fresh guest. As in Kata, no answer is a refusal. */
function evaluate(configuration: any, requests: Request[], state = {}): any[] {
  writeFileSync(join(dir, 'policy.rego'), (parseToml(measure(configuration).initdata) as any).data['policy.rego']);
  const query = `[answers | some [kind, request] in input.requests; state := input.state
    answers := [answer | answer := data.agent_policy[kind] with input as request with data.pstate as state]]`;
  const output = execFileSync(toolPath('opa'), ['eval', '-f', 'raw', '-I', '-d', join(dir, 'policy.rego'), query], {
    input: JSON.stringify({ requests, state }),
  });
  return JSON.parse(output.toString()).map(([answer = false]) => answer);
}

const allowed = (answer: any) => answer === true || answer.allowed === true;
const verdicts = (configuration: any, requests: Request[]) => evaluate(configuration, requests).map(allowed);
const recorded = (answer: any) =>
  Object.fromEntries((answer.ops ?? []).map((op: any) => [op.path.split('/')[2], op.value]));

/** In order, carrying the state that the policy asks the guest to keep. */
function refusedOf(configuration: any, requests: Request[]): string[] {
  const refused: string[] = [];
  let state = {};
  for (let rest = requests; rest.length > 0;) {
    const answers = evaluate(configuration, rest, state);
    const count = answers.findIndex((answer) => answer.ops) + 1 || rest.length;
    refused.push(...rest.slice(0, count).flatMap(([kind], index) => (allowed(answers[index]) ? [] : [kind])));
    state = { ...state, ...recorded(answers[count - 1]) };
    rest = rest.slice(count);
  }
  return refused;
}

type Changes = Record<string, (request: any) => unknown>;

/** One test for each change, all judged by one run of opa beside the unchanged request. */
function refusesEach(configuration: any, original: any, changes: Changes) {
  let answers: boolean[];
  beforeAll(() => {
    const changed = Object.values(changes).map((change) => {
      const request = JSON.parse(JSON.stringify(original));
      change(request);
      return request;
    });
    answers = verdicts(
      configuration,
      [original, ...changed].map((request) => ['CreateContainerRequest', request]),
    );
  });
  test.each(Object.keys(changes).map((name, index) => [name, index + 1] as const))(
    'is refused with %s',
    (_name, index) => {
      expect([answers[0], answers[index]]).toEqual([true, false]);
    },
  );
}

const onHardware = { platform: 'snp', guests: [snpGuest] };
const server = { image: image('vllm', 'c'), command: ['vllm', 'serve', '/model'], env: { HF_HUB_OFFLINE: '1' } };
const withUpstream = (container: object) =>
  frontConfiguration({ ...onHardware, upstream: { url: 'http://127.0.0.1:8000/v1', apiKey: true, container } });
const runtime = runtimeConfiguration(onHardware);
const front = withUpstream(server);
const [pause, gateway] = createRequestsOf(runtime);
const mountOf = (request: any, path: string) => request.OCI.Mounts.find((mount: any) => mount.destination === path);
const dropEnv = (name: string) => (r: any) =>
  (r.OCI.Process.Env = r.OCI.Process.Env.filter((e: string) => !e.startsWith(name)));

test.each([
  ['a runtime', runtime],
  ['a front with its upstream', front],
  ['a simulated front alone', frontConfiguration()],
])('the whole life of %s is allowed', (_name, configuration) => {
  expect(refusedOf(configuration, lifeOf(configuration))).toEqual([]);
});

test('a container can restart, but no id and no sandbox is made twice', () => {
  const restarted = JSON.parse(JSON.stringify(gateway).replaceAll(gateway.container_id, 'f'.repeat(64)));
  const requests: Request[] = [
    ['CreateSandboxRequest', createSandbox],
    ['CreateContainerRequest', gateway],
    ['CreateContainerRequest', restarted],
    ['CreateContainerRequest', gateway],
    ['CreateSandboxRequest', createSandbox],
  ];
  expect(refusedOf(runtime, requests)).toEqual(['CreateContainerRequest', 'CreateSandboxRequest']);
});

test('exec, log reads, a new policy and every other way into the guest are refused', () => {
  const kinds = `ExecProcess ReadStream WriteStream SetPolicy GetDiagnosticData SetGuestDateTime SetIPTables GetIPTables
    AddSwap AddSwapPath ReseedRandomDev UpdateEphemeralMounts UpdateContainer PauseContainer GetMetrics MemHotplugByProbe`;
  const requests: Request[] = [
    ...kinds.split(/\s+/).map((kind): Request => [`${kind}Request`, { container_id: gateway.container_id }]),
    ['AllowRequestsFailingPolicy', {}],
    ['SignalProcessRequest', { signal: 10 }],
    ['CreateSandboxRequest', { ...createSandbox, guest_hook_path: '/run/hooks' }],
    ['CreateSandboxRequest', { ...createSandbox, kernel_modules: [{ name: 'x' }] }],
    ['CreateSandboxRequest', { ...createSandbox, storages: [{ ...createSandbox.storages[0], driver: 'virtio-fs' }] }],
    ['CreateSandboxRequest', { ...createSandbox, storages: [{ ...createSandbox.storages[0], mount_point: '/usr' }] }],
    ['CopyFileRequest', { ...copyFile, file_type: 'Symlink', symlink_target: '/proc/1/root' }],
    ['CopyFileRequest', { ...copyFile, file_mode: 0o104755 }],
    ['CopyFileRequest', { ...copyFile, path: `${copyFile.path}/../../../rootfs/etc/hosts` }],
    ['UpdateInterfaceRequest', { interface: { ...eth0, name: 'lo' } }],
    ['UpdateInterfaceRequest', { interface: { ...eth0, hwAddr: '0:0:0:0:0:0' } }],
    ['UpdateRoutesRequest', { routes: { Routes: [{ dest: '127.0.0.1/32', device: 'eth0', source: '' }] } }],
    ['AddARPNeighborsRequest', { neighbors: { ARPNeighbors: [{ device: 'eth0', toIPAddress: { address: '::1' } }] } }],
  ];
  expect(refusedOf(runtime, requests)).toEqual(requests.map(([kind]) => kind));
});

describe("the gateway's container", () => {
  refusesEach(runtime, gateway, {
    'another image': (r) => (r.storages[0].source = image('holdfast-runtime', 'e')),
    'no image': (r) => (r.storages = []),
    'a disk for an image': (r) => (r.storages[0].driver = 'blk'),
    'a second storage': (r) => r.storages.push({ ...r.storages[0], mount_point: `${r.OCI.Root.Path}/opt` }),
    'another root': (r) => (r.OCI.Root.Path = '/run/kata-containers/shared/containers'),
    'the pause image in its place': (r) => (r.storages[0].driver_options = pause.storages[0].driver_options),
    'an added NODE_OPTIONS': (r) => r.OCI.Process.Env.push('NODE_OPTIONS=--inspect=0.0.0.0'),
    'a second PATH': (r) => r.OCI.Process.Env.push('PATH=/etc'),
    'PATH removed': dropEnv('PATH='),
    'the operator key removed': dropEnv('HOLDFAST_OPERATOR_KEY='),
    'no variables': dropEnv(''),
    'other arguments': (r) => (r.OCI.Process.Args[4] = '/etc/hosts'),
    'fewer arguments': (r) => r.OCI.Process.Args.splice(3, 1),
    'another directory': (r) => (r.OCI.Process.Cwd = '/etc'),
    'another user': (r) => (r.OCI.Process.User.UID = 1),
    'a further group': (r) => r.OCI.Process.User.AdditionalGids.push(6),
    'a capability removed': (r) => r.OCI.Process.Capabilities.Effective.pop(),
    'a mount removed': (r) => r.OCI.Mounts.pop(),
    'a mount added': (r) => r.OCI.Mounts.push({ ...mountOf(r, '/etc/hosts'), destination: '/etc/ld.so.preload' }),
    'a mount moved': (r) => (mountOf(r, '/etc/hosts').destination = '/opt/holdfast/gateway/main.js'),
    'a mount from elsewhere': (r) => (mountOf(r, '/dev/shm').source = '/'),
    'a masked file': (r) => r.OCI.Linux.MaskedPaths.push('/opt/holdfast/worker/routine.js'),
    'a hook': (r) => (r.OCI.Hooks = { Prestart: [{ Path: '/bin/sh' }] }),
    'a seccomp filter': (r) => (r.OCI.Linux.Seccomp = { DefaultAction: 'SCMP_ACT_ERRNO' }),
    'a sysctl': (r) => (r.OCI.Linux.Sysctl['kernel.core_pattern'] = '|/etc/hosts'),
    'a terminal': (r) => (r.OCI.Process.Terminal = true),
    'its output passed to the host': (r) => (r.stdout_port = 1027),
    'no mount namespace': (r) => r.OCI.Linux.Namespaces.pop(),
    'a shared process namespace': (r) => (r.sandbox_pidns = true),
    'a device of the guest for a disk': (r) => Object.assign(r.devices[0], { type_: 'mmioblk', vm_path: '/dev/dm-0' }),
    'a further device node': (r) => r.OCI.Linux.Devices.push({ Path: '/dev/urandom', Type: 'c', Major: 1, Minor: 5 }),
    'another file as its last words': (r) =>
      (r.OCI.Annotations['io.kubernetes.container.terminationMessagePath'] = '/proc/1/environ'),
    'an injected device': (r) => (r.OCI.Annotations['cdi.k8s.io/vfio0'] = 'nvidia.com/gpu=0'),
  });
});

describe('the pause container', () => {
  refusesEach(runtime, pause, {
    'an image pulled by the name pause': (r) => (r.storages[0].driver_options = gateway.storages[0].driver_options),
    'a preloaded library': (r) => r.OCI.Process.Env.push('LD_PRELOAD=/etc/resolv.conf'),
    'more capabilities': (r) => r.OCI.Process.Capabilities.Bounding.push('CAP_SYS_ADMIN'),
  });

  test('may have a writable /sys, as newer containerd gives it, in a privileged pod alone', () => {
    const writable = JSON.parse(JSON.stringify(pause));
    mountOf(writable, '/sys').options.splice(-1, 1, 'rw');
    const judge = (configuration: any) => verdicts(configuration, [['CreateContainerRequest', writable]]);
    expect([runtime, front].flatMap(judge)).toEqual([true, false]);
  });
});

describe("a front's upstream", () => {
  refusesEach(front, createRequestsOf(front)[2], {
    "the front's name": (r) => (r.OCI.Annotations['io.kubernetes.cri.container-name'] = 'front'),
    'the capability that mounts configfs': (r) => r.OCI.Process.Capabilities.Bounding.push('CAP_SYS_ADMIN'),
    'a writable /proc/sys': (r) => (r.OCI.Linux.ReadonlyPaths = []),
    'a writable /sys': (r) => mountOf(r, '/sys').options.push('rw'),
    'a path masked through /proc': (r) => r.OCI.Linux.MaskedPaths.push('/proc/self/root/model'),
    'a variable changed': (r) =>
      (r.OCI.Process.Env = r.OCI.Process.Env.map((e: string) => e.replace('OFFLINE=1', 'OFFLINE=0'))),
  });

  test('gets as many GPUs as were measured', () => {
    const request = createRequestsOf(front)[2];
    request.OCI.Annotations['cdi.k8s.io/vfio0'] = 'nvidia.com/gpu=0';
    request.devices.push({ id: 'vfio0', type_: 'vfio-pci-gk', vm_path: '', container_path: '/dev/vfio/devices/vfio0' });
    const judge = (gpus?: number) => verdicts(withUpstream({ ...server, gpus }), [['CreateContainerRequest', request]]);
    expect([undefined, 1, 2].flatMap(judge)).toEqual([false, true, false]);
  });

  test("keeps its owner's text as text, through TOML, Rego and the kubelet", () => {
    const text = `'''\n"]}\ndefault ExecProcessRequest := true # \\u0041 \` $(PATH) $$ é\u2028😀`;
    const configuration = withUpstream({ ...server, command: ['echo', text], env: { NOTE: text } });
    const create = createRequestsOf(configuration)[2];
    expect(create.OCI.Process.Args).toEqual(['echo', text]);
    const requests: Request[] = [
      ['CreateContainerRequest', create],
      ['ExecProcessRequest', {}],
    ];
    expect(verdicts(configuration, requests)).toEqual([true, false]);
  });
});

describeCaptured("requests from Kata's own tests", () => {
  const captured = (name: string) => capturedJson('kata-agent-requests', name, 'testcases.json');

  test('a pause container is allowed as it was captured', () => {
    expect(verdicts(runtime, [['CreateContainerRequest', captured('state-createcontainer')[0].request]])).toEqual([
      true,
    ]);
  });

  test("a container is allowed once its process, image and mounts are our upstream's", () => {
    const ours = createRequestsOf(front)[2];
    const text = JSON.stringify(captured('createcontainer-gid')[0].request);
    const theirs = JSON.parse(text.replaceAll(/(?<=containers\/)gid/g, ours.container_id));
    const { Args, User, Capabilities, NoNewPrivileges } = ours.OCI.Process;
    const adapted = JSON.parse(JSON.stringify({ ...theirs, container_id: ours.container_id }));
    Object.assign(adapted.OCI.Process, { Args, User, Capabilities, NoNewPrivileges }).Env.push('HF_HUB_OFFLINE=1');
    adapted.OCI.Annotations['io.kubernetes.cri.container-name'] = 'upstream';
    adapted.storages[0].source = server.image;
    adapted.OCI.Mounts = adapted.OCI.Mounts.filter((mount: any) => !mount.destination.endsWith('serviceaccount'));
    expect(
      verdicts(
        front,
        [theirs, adapted].map((request) => ['CreateContainerRequest', request]),
      ),
    ).toEqual([false, true]);
  });

  test.each(['updateinterface', 'updateroutes'])('%s gets the verdicts that Kata expects', (name) => {
    const cases = captured(name);
    const requests = cases.map(({ kind, request }: any) => [kind, request]);
    expect(verdicts(runtime, requests)).toEqual(cases.map((each: any) => each.allowed));
  });
});
