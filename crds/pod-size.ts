import type { Harness } from './harness.ts';
import { parseQuantity } from './quantity.ts';

const MIB = 2 ** 20;
const GATEWAY_MEMORY = 512 * MIB;

/** Both requests and limits: a confidential VM gets its size at boot and cannot grow. */
export function podSizeOf({ maxWorkers, pod, runtime }: Harness['spec']): Record<string, string | number> {
  return {
    memory: `${Math.ceil((GATEWAY_MEMORY + maxWorkers * parseQuantity(runtime.limits.workerMemory)) / MIB)}Mi`,
    ...pod.resources?.requests,
    ...pod.resources?.limits,
  };
}
