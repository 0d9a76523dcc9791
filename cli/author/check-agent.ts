import { nextSlot } from '../../crds/decide.ts';
import { MINUTE, SECOND } from '../../crds/duration.ts';
import { DEFAULT_RUNS_PER_DAY, scheduleOf } from '../../crds/schedule.ts';
import { triggerText } from '../../crds/trigger-text.ts';
import { type OutputOptions, emit, table } from '../output.ts';
import { readAgentFolder } from './read-agent-folder.ts';

export interface CheckOptions extends OutputOptions {
  from?: number;
  count: number;
}

const END_OF_RFC_3339 = Date.UTC(10_000, 0);

export async function checkAgent(folder: string, options: CheckOptions): Promise<void> {
  const { from = Math.floor(Date.now() / SECOND) * SECOND } = options;
  const { definition, paused } = await readAgentFolder(folder);
  const schedule = scheduleOf(definition, from, DEFAULT_RUNS_PER_DAY);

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
