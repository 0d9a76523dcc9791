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

/** Of each process that lived through both thirds. */
export function trendsOf({ samples, startedAt, endedAt }: Evidence): Trend[] {
  const thirdOf = ({ at }: Sample) => Math.floor((3 * (at - startedAt)) / (endedAt - startedAt));
  return [...Map.groupBy(samples, ({ pod }) => pod)].flatMap(([pod, all]) => {
    const [before = [], after = []] = [1, 2].map((third) => all.filter((sample) => thirdOf(sample) === third));
    const lived = new Set([...before, ...after].map(({ container }) => container)).size === 1;
    const enough = Math.min(before.length, after.length) >= LEAST_SAMPLES;
    // A cut can still move the lease, and a leader holds more than a standby. So it is held against the one before it.
    const leaders = samples.filter((sample) => thirdOf(sample) === 1 && sample.leading);
    const tookOver = !before.every(({ leading }) => leading) && [...before, ...after].some(({ leading }) => leading);
    const [own, theirs] = [floorOf(before), floorOf(tookOver ? leaders : [])];
    const baseline = theirs.memoryBytes > own.memoryBytes ? theirs : own;
    return lived && enough ? [{ pod, before: baseline, after: floorOf(after) }] : [];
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
