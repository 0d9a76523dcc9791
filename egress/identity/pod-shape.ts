import { upstreamKeyVariable, type FrontConfiguration } from '../front/configuration.ts';
import type { Configuration } from './configuration.ts';

export const RATLS_PORT = 8443;
export const HEALTH_PORT = 8080;
export const VOLUME_DEVICE = '/dev/holdfast-volume';

/** Variables whose names are measured and whose values the cluster chooses. No value can relax a check. */
export type SuppliedVariable =
  | 'HOLDFAST_INITDATA'
  | 'HOLDFAST_SIGNATURE'
  | 'HOLDFAST_OPERATOR_KEY'
  | 'HOLDFAST_POD'
  | 'HOLDFAST_AMD_URL'
  | 'HOLDFAST_INTEL_URL'
  | 'HOLDFAST_COLLATERAL'
  | typeof upstreamKeyVariable;

export interface ContainerShape {
  name: string;
  image: string;
  command: string[];
  env: Record<string, string>;
  supplied: SuppliedVariable[];
  ports: { name: string; containerPort: number }[];
  /** Block volumes, by the name of the pod's volume or claim template. */
  devices: { name: string; devicePath: string }[];
  /** NVIDIA GPUs passed through to it. */
  gpus: number;
  /** Also the group. */
  user: number;
  /** `privileged`, or the only capabilities kept. */
  privileges: 'privileged' | string[];
  readOnlyRoot: boolean;
}

/** No container mounts a volume: whatever Kubernetes can mount, the host can write. */
export interface PodShape {
  containers: ContainerShape[];
}

const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
const NON_ROOT = 65532;
/** Left alone, V8 takes more memory for garbage than the sleeping holders take for their state. */
const GATEWAY_FLAGS = ['--disable-sigusr1', '--max-semi-space-size=8', '--heap-growing-percent=25'];
const ports = [
  { name: 'ratls', containerPort: RATLS_PORT },
  { name: 'health', containerPort: HEALTH_PORT },
];

/**
 * The one description from which both the pod spec and the Kata agent policy are made.
 * It is part of every identity: a change here needs a new `agentPolicy` version.
 */
export function podShapeOf(configuration: Configuration): PodShape {
  if (configuration.role !== 'runtime') return { containers: frontContainers(configuration.front) };
  const gateway: ContainerShape = {
    name: 'gateway',
    image: configuration.runtime.image,
    command: ['tini', '--', 'node', ...GATEWAY_FLAGS, '/opt/holdfast/gateway/main.js'],
    // A thread for each journal write lets the file system commit a burst's writes together.
    // Each of those threads would otherwise keep a heap of its own.
    env: { PATH, UV_THREADPOOL_SIZE: '16', MALLOC_ARENA_MAX: '2' },
    supplied: ['HOLDFAST_INITDATA', 'HOLDFAST_SIGNATURE', 'HOLDFAST_OPERATOR_KEY', 'HOLDFAST_POD'],
    ports,
    devices: [{ name: 'volume', devicePath: VOLUME_DEVICE }],
    gpus: 0,
    user: 0,
    privileges: 'privileged',
    readOnlyRoot: false,
  };
  return { containers: [gateway] };
}

function frontContainers({ image, platform, upstream }: FrontConfiguration): ContainerShape[] {
  const hardware = platform !== 'simulated';
  const supplied: SuppliedVariable[] = ['HOLDFAST_INITDATA', 'HOLDFAST_SIGNATURE'];
  if (hardware) supplied.push('HOLDFAST_AMD_URL', 'HOLDFAST_INTEL_URL', 'HOLDFAST_COLLATERAL');
  if (upstream.apiKey) supplied.push(upstreamKeyVariable);
  const front: ContainerShape = {
    name: 'front',
    image,
    command: ['holdfast', 'front'],
    env: { PATH },
    supplied,
    ports,
    devices: [],
    gpus: 0,
    // Evidence comes from configfs, which only root may mount and write.
    user: hardware ? 0 : NON_ROOT,
    privileges: hardware ? ['SYS_ADMIN'] : [],
    readOnlyRoot: true,
  };
  if (!upstream.container) return [front];
  const { command, env, gpus = 0 } = upstream.container;
  // Without capabilities it cannot mount configfs, so it cannot obtain evidence and pose as the front.
  const server: ContainerShape = {
    name: 'upstream',
    image: upstream.container.image,
    command,
    env: { PATH, ...env },
    supplied: [],
    ports: [],
    devices: [],
    gpus,
    user: 0,
    privileges: [],
    readOnlyRoot: false,
  };
  return [front, server];
}
