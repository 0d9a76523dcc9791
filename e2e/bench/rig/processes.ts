import { readdirSync, readFileSync } from 'node:fs';
import type { V1Pod } from '@kubernetes/client-node';

export interface Process {
  pid: number;
  command: string;
}

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** As the machine numbers them. Every cgroup of a pod has the pod's uid in its path. */
export function processesOf({ metadata }: V1Pod): Process[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && read(pid, 'cgroup').includes(`pod${metadata?.uid}`))
    .map((pid) => ({ pid, command: read(pid, 'cmdline').replaceAll('\0', ' ') }));
}

export function processOf(pod: V1Pod, command: RegExp): Process {
  const found = processesOf(pod).find((each) => command.test(each.command));
  if (!found) throw new Error(`The pod ${pod.metadata?.name} runs nothing like ${command}.`);
  return found;
}

const files = { Pss: 'smaps_rollup', VmRSS: 'status', VmHWM: 'status' };

/** In MB of 1,000,000 bytes. `VmHWM` is the highest that RSS has been. */
export function memoryOf({ pid }: Process, measure: keyof typeof files): number {
  const kibibytes = new RegExp(`^${measure}:\\s+(\\d+) kB`, 'm').exec(read(pid, files[measure]))?.[1];
  if (!kibibytes) throw new Error(`Process ${pid} ended before its memory was read.`);
  return (Number(kibibytes) * 1024) / 1e6;
}
