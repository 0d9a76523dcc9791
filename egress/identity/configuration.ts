import * as z from 'zod';
import { runtimeSchema, type Runtime } from '../../crds/harness.ts';
import { frontConfigurationSchema, type FrontConfiguration } from '../front/configuration.ts';

/** Everything that a pod's identity covers. */
export type Configuration =
  { role: 'runtime'; runtime: Runtime } | { role: 'model' | 'tool'; front: FrontConfiguration };

export type Role = Configuration['role'];
export type Platform = Runtime['platform'];
export type PlatformClass = 'hardware' | 'simulated';

export const configurationSchema: z.ZodType<Configuration> = z.discriminatedUnion('role', [
  z.strictObject({ role: z.literal('runtime'), runtime: runtimeSchema }),
  z.strictObject({ role: z.enum(['model', 'tool']), front: frontConfigurationSchema }),
]);

/** The fields that runtimes and fronts share. */
export function workloadOf(
  configuration: Configuration,
): Pick<Runtime, 'image' | 'platform' | 'guests' | 'agentPolicy'> {
  return configuration.role === 'runtime' ? configuration.runtime : configuration.front;
}

export function platformClassOf(platform: Platform): PlatformClass {
  return platform === 'simulated' ? 'simulated' : 'hardware';
}
