import { rulesV1 } from './agent-policy-v1.ts';
import { workloadOf, type Configuration } from './configuration.ts';
import { inertJson } from './inert-json.ts';
import { podShapeOf, type ContainerShape } from './pod-shape.ts';

const rules = { v1: rulesV1 };

/** The Rego by which the Kata agent, inside the guest, judges every request from the host. */
export function agentPolicyOf(configuration: Configuration): string {
  // One value to a line, because the guest's parser limits a line to 64 KiB.
  const containers = JSON.stringify(podShapeOf(configuration).containers.map(pinnedOf), undefined, '  ');
  return `${rules[workloadOf(configuration).agentPolicy]}\ncontainers := ${inertJson(containers)}\n`;
}

function pinnedOf({
  name,
  image,
  command,
  env,
  supplied,
  devices,
  gpus,
  user,
  privileges,
  readOnlyRoot,
}: ContainerShape) {
  const privileged = privileges === 'privileged';
  return {
    name,
    image,
    args: command,
    env: Object.entries(env)
      .map(([variable, value]) => `${variable}=${value}`)
      .sort(),
    supplied,
    devices: devices.map(({ devicePath }) => devicePath),
    gpus,
    user,
    privileged,
    capabilities: privileged ? [] : privileges,
    read_only: readOnlyRoot,
  };
}
