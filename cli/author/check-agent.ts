import * as z from 'zod';
import type { Definition } from '../../crds/agent.ts';
import { nextSlot } from '../../crds/decide.ts';
import { SECOND } from '../../crds/duration.ts';
import { policyWarnings } from '../../crds/policy-warnings.ts';
import { DEFAULT_RUNS_PER_DAY, scheduleOf } from '../../crds/schedule.ts';
import { scheduleWarnings } from '../../crds/schedule-warnings.ts';
import { UsageError } from '../failure.ts';
import { type OutputOptions, emit, note, table } from '../output.ts';
import { readAgentFolder } from './read-agent-folder.ts';

export interface CheckOptions extends OutputOptions {
  from?: string;
  count: number;
}

const END_OF_RFC_3339 = Date.UTC(10_000, 0);

function startOf(from: string | undefined): number {
  if (from === undefined) return Math.floor(Date.now() / SECOND) * SECOND;
  const time = z.iso.datetime({ offset: true }).safeParse(from.toUpperCase().replace(' ', 'T')).data;
  if (!time)
    throw new UsageError(`--from needs a date, a time and an offset, such as 2027-03-01T09:00:00Z, not "${from}".`);
  return Date.parse(time);
}

function describeTrigger({ every, at, timeZone = 'UTC', feed }: Definition['trigger'] = {}): string {
  if (every) return `every ${every}, starting when it is accepted`;
  if (at) return `at ${at} (${timeZone})`;
  return feed ? `on ${feed}` : 'on request only';
}

export async function checkAgent(folder: string, options: CheckOptions): Promise<void> {
  const from = startOf(options.from);
  const { definition, paused, warnings } = await readAgentFolder(folder);
  const schedule = scheduleOf(definition, from, definition.limits.runsPerDay ?? DEFAULT_RUNS_PER_DAY);
  for (const warning of [...warnings, ...scheduleWarnings(schedule), ...policyWarnings(definition.policy)]) {
    note(`warning: ${warning}`);
  }

  const next: string[] = [];
  let due = from;
  while (next.length < options.count && (due = nextSlot(schedule, due)) < END_OF_RFC_3339) {
    next.push(new Date(due).toISOString().replace('.000Z', 'Z'));
  }
  const result = {
    prompt: definition.prompt,
    trigger: definition.trigger ?? null,
    debounceSeconds: schedule.debounceMs / SECOND,
    minIntervalSeconds: schedule.minIntervalMs / SECOND,
    paused,
    skills: Object.keys(definition.skills).sort(),
    next,
  };
  emit(options, result, () =>
    table([
      ['Agent', definition.name + (paused ? ' (paused)' : '')],
      ['Prompt', definition.prompt.trim().replaceAll('\n', ' ')],
      ['Runs', describeTrigger(definition.trigger)],
      ...(definition.trigger?.feed ? [['Debounce', definition.debounce]] : []),
      ...(schedule.minIntervalMs > 0 ? [['Min interval', `${result.minIntervalSeconds}s`]] : []),
      ['Tools', definition.tools ? definition.tools.join(', ') || 'none' : "all of the harness's"],
      ['Skills', result.skills.join(', ') || 'none'],
      ...next.map((time, index) => [index === 0 ? 'Next' : '', time]),
    ]),
  );
}
