// Memory, descriptors and mounts over time. A restart would hide a leak, so after the first third of the scenario the
// operators and the first gateway are killed no more, and the second third is held against the last.
import { leaderAmong, listContainers, measure, type Usage } from './containers.ts';
import type { Evidence, Sample } from './evidence.ts';
import type { Stage } from './stage.ts';

const MEBIBYTE = 2 ** 20;
/** Fewer say nothing of a trend. */
const LEAST_SAMPLES = 10;

/** How far each may rise. A leak of one descriptor or mount for each run would be some hundred. */
const allowed: Record<keyof Usage, (before: number) => number> = {
  memoryBytes: (before) => before * 1.15 + 16 * MEBIBYTE,
  descriptors: (before) => before + 25,
  mounts: (before) => before + 25,
};

export interface Trend {
  pod: string;
  before: Usage;
  after: Usage;
}

export function isSparing({ plan, evidence }: Stage): boolean {
  return plan.minutes > 0 && Date.now() > evidence.startedAt + (plan.minutes * 60_000) / 3 - 60_000;
}

export async function sampleUsage({ site, evidence }: Stage): Promise<void> {
  const containers = await listContainers(site);
  const [usages, leader] = await Promise.all([measure(site, containers), leaderAmong(site, containers)]);
  for (const [index, { pod, id, children }] of containers.entries()) {
    const usage = usages[index];
    const facts = { pod, container: id.slice(0, 8), children: children.length, leading: id === leader?.id };
    if (usage) evidence.samples.push({ at: Date.now(), ...facts, ...usage });
  }
}

/** The lower quartile: a leak lifts the floor, while workers and garbage that come and go only add peaks. */
function floorOf(samples: Sample[]): Usage {
  const of = (kind: keyof Usage) => samples.map((one) => one[kind]).sort((a, b) => a - b)[samples.length >> 2] ?? 0;
  return { memoryBytes: of('memoryBytes'), descriptors: of('descriptors'), mounts: of('mounts') };
}

/** A cut can still move the lease. A replica that takes it fills its caches, and keeps that memory when it steps down. */
function byRole(samples: Sample[]): [name: string, samples: Sample[]][] {
  const hasLed = ({ container, at }: Sample) =>
    samples.some((other) => other.leading && other.container === container && other.at <= at);
  return [...Map.groupBy(samples, (sample) => (hasLed(sample) ? `${sample.pod} (leader)` : sample.pod))];
}

/** Of each process that lived through both thirds. A standby that takes over is from then on held against the leader. */
export function trendsOf({ samples, startedAt, endedAt }: Evidence): Trend[] {
  const inThird = (third: number, some: Sample[]) =>
    some.filter(({ at }) => Math.floor((3 * (at - startedAt)) / (endedAt - startedAt)) === third);
  const watched = [...inThird(1, samples), ...inThird(2, samples)];
  const leaders = inThird(1, samples).filter(({ leading }) => leading);
  return byRole(samples).flatMap(([pod, all]) => {
    const [own, after] = [inThird(1, all), inThird(2, all)];
    const life = watched.filter((sample) => sample.pod === after[0]?.pod);
    const lived = new Set(life.map(({ container }) => container)).size === 1;
    const tookOver = own[0] !== life[0] && all.some(({ leading }) => leading);
    const before = tookOver ? leaders : own;
    const enough = Math.min(before.length, after.length) >= LEAST_SAMPLES;
    return lived && enough ? [{ pod, before: floorOf(before), after: floorOf(after) }] : [];
  });
}

export function* growthIn(evidence: Evidence): Generator<string> {
  const trends = trendsOf(evidence);
  for (const pod of ['main-0', 'holdfast-operator', 'holdfast-relay', 'model']) {
    if (!trends.some((trend) => trend.pod.startsWith(pod))) yield `No ${pod} lived long enough to show a trend.`;
  }
  for (const { pod, before, after } of trends) {
    for (const kind of ['memoryBytes', 'descriptors', 'mounts'] as const) {
      if (after[kind] > allowed[kind](before[kind]))
        yield `${pod}: ${kind} rose from ${before[kind]} to ${after[kind]}.`;
    }
  }
}
