import { parseCron } from './cron.ts';
import { type Schedule, nextSlot } from './decide.ts';
import { DAY, HOUR, MINUTE } from './duration.ts';

/** A timer on a day that it fires: how many slots, and the shortest time between two. */
function densityOf(schedule: Schedule): { perDay: number; shortestGap: number } | undefined {
  const { trigger } = schedule;
  if (trigger.kind === 'every') return { perDay: Math.ceil(DAY / trigger.ms), shortestGap: trigger.ms };
  if (trigger.kind !== 'at') return undefined;
  const { hours, minutes } = parseCron(trigger.cron);
  const times = hours.flatMap((hour) => minutes.map((minute) => hour * HOUR + minute * MINUTE));
  const first = nextSlot(schedule);
  const gaps = times.slice(1).map((time, index) => time - (times[index] ?? 0));
  return { perDay: times.length, shortestGap: Math.min(nextSlot(schedule, first) - first, ...gaps) };
}

const FIELD_LENGTHS = [60, 24, 31, 12, 7];

function hasOverlongStep(cron: string): boolean {
  return cron.split(' ').some((field, index) => Number(/\/(\d+)/.exec(field)?.[1]) > (FIELD_LENGTHS[index] ?? 0));
}

/** What is valid, but probably not what the author meant. */
export function scheduleWarnings(schedule: Schedule): string[] {
  const { trigger, minIntervalMs, runsPerDay } = schedule;
  const warnings: string[] = [];
  if (trigger.kind === 'at' && parseCron(trigger.cron).eitherDay) {
    warnings.push(
      'both day of month and day of week are set, so it runs when either matches. Set one to * if that is not meant.',
    );
  }
  if (trigger.kind === 'at' && hasOverlongStep(trigger.cron)) {
    warnings.push('a step starts again with each hour, day or month, so this one is never reached. Use "every".');
  }
  const density = densityOf(schedule);
  if (!density) return warnings;
  if (density.shortestGap < minIntervalMs) {
    warnings.push('min_interval is longer than the time between slots, so some will run late or be skipped.');
  }
  const runs = Math.min(density.perDay, Math.ceil(DAY / minIntervalMs));
  if (runs > runsPerDay) {
    warnings.push(
      `the schedule gives ${runs} runs a day, over the cap of ${runsPerDay}; the rest are skipped until 00:00 UTC. ` +
        "Run less often, or raise the cap in both the agent's and the harness's limits.",
    );
  }
  return warnings;
}
