import * as z from 'zod';
import { nextSlot } from '../../crds/decide.ts';
import { MINUTE, SECOND } from '../../crds/duration.ts';
import { policyWarnings } from '../../crds/policy-warnings.ts';
import { DEFAULT_RUNS_PER_DAY, scheduleOf } from '../../crds/schedule.ts';
import { scheduleWarnings } from '../../crds/schedule-warnings.ts';
import { triggerText } from '../../crds/trigger-text.ts';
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

export async function checkAgent(folder: string, options: CheckOptions): Promise<void> {
  const from = startOf(options.from);
  const { definition, paused, warnings } = await readAgentFolder(folder);
  const schedule = scheduleOf(definition, from, definition.limits.runsPerDay ?? DEFAULT_RUNS_PER_DAY);
  warnings.push(...scheduleWarnings(schedule), ...policyWarnings(definition.policy, definition.trigger?.feed));
  for (const warning of warnings) note(`warning: ${warning}`);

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
      ['Trigger', triggerText(schedule.trigger)],
      ...(definition.trigger?.feed ? [['Debounce', definition.debounce]] : []),
      ...(schedule.minIntervalMs > 0
        ? [['Min interval', definition.minInterval ?? `${schedule.minIntervalMs / MINUTE}m`]]
        : []),
      ['Tools', definition.tools ? definition.tools.join(', ') || 'none' : "all of the harness's"],
      ['Skills', result.skills.join(', ') || 'none'],
      ...next.map((time, index) => [index === 0 ? 'Next' : '', time]),
    ]),
  );
}
