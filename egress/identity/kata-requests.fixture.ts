import { hash } from 'node:crypto';
import type { Configuration } from './configuration.ts';
import { measuredPod } from './measured-pod.ts';

/*
 * What containerd and Kata's shim ask of the guest for a pod spec. It starts from the Kubernetes
 * objects, not from the pod's shape, so that a test notices when the spec and the policy part ways.
 */

export type Request = [kind: string, input: any];

const PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
const capabilitiesOf = (names: string) => names.split(/\s+/).map((name) => `CAP_${name}`);
const ordinary = capabilitiesOf(`CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP
  NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE`);
const special = capabilitiesOf(`DAC_READ_SEARCH LINUX_IMMUTABLE NET_BROADCAST NET_ADMIN IPC_LOCK IPC_OWNER SYS_MODULE
  SYS_RAWIO SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG LEASE AUDIT_CONTROL
  MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`);

const sharedFile = (id: string, name: string) =>
  `/run/kata-containers/shared/containers/${id}-4a4c20d48254d738-${name}`;
const mount = (destination: string, type_: string, source: string, options: string) => ({
  destination,
  type_,
  source,
  options: options.split(','),
});

function createRequest(name: string, image: string, kind: 'sandbox' | 'container', privileged = false): any {
  const id = hash('sha256', name);
  const root = `/run/kata-containers/${id}/rootfs`;
  const access = privileged ? 'rw' : 'ro';
  const annotations = {
    'io.katacontainers.pkg.oci.container_type': `pod_${kind}`,
    'io.kubernetes.cri.container-type': kind,
    'io.kubernetes.cri.sandbox-name': 'main-0',
    ...(kind === 'container' && { 'io.kubernetes.cri.container-name': name, 'io.kubernetes.cri.image-name': image }),
  };
  const hostFiles = kind === 'sandbox' ? [] : ['/etc/hosts', '/dev/termination-log', '/etc/hostname'];
  return {
    container_id: id,
    exec_id: id,
    string_user: null,
    devices: [],
    sandbox_pidns: false,
    shared_mounts: [],
    stdin_port: 0,
    stdout_port: 0,
    stderr_port: 0,
    storages: [
      {
        driver: 'image_guest_pull',
        driver_options: [`image_guest_pull=${JSON.stringify({ metadata: annotations })}`],
        source: image,
        fstype: 'overlay',
        options: [],
        mount_point: root,
        fs_group: null,
      },
    ],
    OCI: {
      Version: '1.1.0',
      Annotations: annotations,
      Hooks: null,
      Solaris: null,
      Windows: null,
      Root: { Path: root, Readonly: true },
      Mounts: [
        mount('/proc', 'proc', 'proc', 'nosuid,noexec,nodev'),
        mount('/dev', 'tmpfs', 'tmpfs', 'nosuid,strictatime,mode=755,size=65536k'),
        mount('/dev/pts', 'devpts', 'devpts', 'nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5'),
        mount('/dev/mqueue', 'mqueue', 'mqueue', 'nosuid,noexec,nodev'),
        mount('/sys', 'sysfs', 'sysfs', `nosuid,noexec,nodev,${access}`),
        ...(kind === 'sandbox'
          ? []
          : [mount('/sys/fs/cgroup', 'cgroup', 'cgroup', `nosuid,noexec,nodev,relatime,${access}`)]),
        ...[...hostFiles, '/etc/resolv.conf'].map((path) =>
          mount(path, 'bind', sharedFile(id, path.split('/')[2]), 'rbind,rprivate,rw'),
        ),
        mount('/dev/shm', 'bind', '/run/kata-containers/sandbox/shm', 'rbind'),
      ],
      Linux: {
        CgroupsPath: `kubepods-pod31df313a.slice:cri-containerd:${id}`,
        Devices: [],
        UIDMappings: [],
        GIDMappings: [],
        IntelRdt: null,
        Seccomp: null,
        MountLabel: '',
        RootfsPropagation: '',
        Sysctl: {},
        Resources: { Devices: [] },
        Namespaces: ['ipc', 'uts', 'mount'].map((Type) => ({ Type, Path: '' })),
        MaskedPaths: privileged ? [] : ['/proc/acpi', '/proc/kcore', '/proc/keys', '/proc/scsi', '/sys/firmware'],
        ReadonlyPaths: privileged ? [] : ['/proc/bus', '/proc/fs', '/proc/irq', '/proc/sys', '/proc/sysrq-trigger'],
      },
      Process: processOf(['/pause'], [PATH], 65535, ordinary),
    },
  };
}

function processOf(Args: string[], Env: string[], user: number, held: string[]) {
  return {
    Args,
    Env,
    Cwd: '/',
    Terminal: false,
    NoNewPrivileges: true,
    Rlimits: [],
    SelinuxLabel: '',
    User: { UID: user, GID: user, AdditionalGids: [user], Username: '' },
    Capabilities: { Ambient: [], Inheritable: [], Bounding: held, Effective: held, Permitted: held },
  };
}

function containerRequest(container: any, annotations: Record<string, string>) {
  const { privileged, capabilities, runAsUser, readOnlyRootFilesystem, allowPrivilegeEscalation } =
    container.securityContext;
  const request = createRequest(container.name, container.image, 'container', privileged);
  const expand = (text: string) => text.replace(/\$\$|\$\(\w+\)/g, (match) => (match === '$$' ? '$' : 'expanded'));
  const valueOf = ({ value = '', valueFrom }: any) =>
    valueFrom ? (annotations[/'(.*)'/.exec(valueFrom.fieldRef.fieldPath)?.[1] ?? ''] ?? 'main-0') : expand(value);
  const env = [
    ...['NODE_VERSION=24.24.0', 'YARN_VERSION=1.22.22', 'HOSTNAME=main-0'],
    ...container.env.map((variable: any) => `${variable.name}=${valueOf(variable)}`),
    ...[
      'KUBERNETES_PORT=tcp://10.96.0.1:443',
      'KUBERNETES_SERVICE_HOST=10.96.0.1',
      'KUBERNETES_PORT_443_TCP_PROTO=tcp',
    ],
  ];
  const held = privileged ? [...ordinary, ...special] : (capabilities.add ?? []).map((name: string) => `CAP_${name}`);
  request.OCI.Process = {
    ...processOf(container.command.map(expand), env, runAsUser, held),
    Cwd: container.workingDir,
    NoNewPrivileges: allowPrivilegeEscalation === false,
  };
  request.OCI.Root.Readonly = readOnlyRootFilesystem;
  // kata-deploy has containerd pass these two on.
  Object.assign(request.OCI.Annotations, {
    'io.kubernetes.container.terminationMessagePath': container.terminationMessagePath ?? '/dev/termination-log',
    'io.kubernetes.container.terminationMessagePolicy': container.terminationMessagePolicy ?? 'File',
  });
  for (const { devicePath } of container.volumeDevices ?? []) {
    request.devices.push({ id: '0:1', type_: 'scsi', vm_path: '', container_path: devicePath, options: [] });
    request.OCI.Linux.Devices.push({ Path: devicePath, Type: 'b', Major: 7, Minor: 3, FileMode: 432, UID: 0, GID: 6 });
  }
  return request;
}

export function createRequestsOf(configuration: Configuration): any[] {
  const { annotations, spec } = measuredPod(configuration, {});
  return [
    createRequest('pause', 'pause', 'sandbox'),
    ...spec.containers.map((each) => containerRequest(each, annotations)),
  ];
}

export const createSandbox = {
  hostname: 'main-0',
  dns: ['nameserver 10.96.0.10'],
  sandbox_pidns: false,
  guest_hook_path: '',
  kernel_modules: [],
  storages: [
    {
      driver: 'ephemeral',
      driver_options: [],
      source: 'shm',
      fstype: 'tmpfs',
      options: ['noexec', 'nosuid', 'nodev', 'mode=1777', 'size=67108864'],
      mount_point: '/run/kata-containers/sandbox/shm',
      fs_group: null,
    },
  ],
};

export const copyFile = { path: sharedFile('0'.repeat(64), 'hosts'), file_type: 'Regular', file_mode: 0o100644 };

export const eth0 = {
  name: 'eth0',
  device: 'eth0',
  hwAddr: '66:74:9f:6a:96:01',
  raw_flags: 0,
  IPAddresses: [{ address: '10.244.0.14', mask: '24' }],
};

/** From boot to teardown. */
export function lifeOf(configuration: Configuration): Request[] {
  const creates = createRequestsOf(configuration);
  return [
    ['UpdateInterfaceRequest', { interface: eth0 }],
    ['UpdateRoutesRequest', { routes: { Routes: [{ dest: '', device: 'eth0', gateway: '10.244.0.1', source: '' }] } }],
    [
      'AddARPNeighborsRequest',
      { neighbors: { ARPNeighbors: [{ device: 'eth0', toIPAddress: { address: '169.254.1.1' } }] } },
    ],
    ['CreateSandboxRequest', createSandbox],
    ['GuestDetailsRequest', {}],
    ['GetOOMEventRequest', {}],
    ...creates.flatMap((create): Request[] => [
      ...create.OCI.Mounts.filter(({ source }: any) => source.includes('/shared/')).map(({ source }: any): Request => [
        'CopyFileRequest',
        { ...copyFile, path: source },
      ]),
      ['OnlineCPUMemRequest', {}],
      ['CreateContainerRequest', create],
      ['StartContainerRequest', { container_id: create.container_id }],
      ['StatsContainerRequest', { container_id: create.container_id }],
      ['WaitProcessRequest', { container_id: create.container_id }],
    ]),
    ...creates.flatMap(({ container_id }): Request[] => [
      ['SignalProcessRequest', { container_id, signal: 15 }],
      ['SignalProcessRequest', { container_id, signal: 9 }],
      ['RemoveContainerRequest', { container_id }],
    ]),
    ['RemoveStaleVirtiofsShareMountsRequest', {}],
    ['DestroySandboxRequest', {}],
  ];
}
