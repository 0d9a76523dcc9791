import type { Trigger } from './decide.ts';
import { DAY, MINUTE } from './duration.ts';

const UNITS = Object.entries({ d: DAY, h: 60 * MINUTE, m: MINUTE, s: 1000, ms: 1 });

function durationText(ms: number): string {
  let text = '';
  for (const [unit, size] of UNITS) {
    if (ms >= size) text += `${Math.floor(ms / size)}${unit}`;
    ms %= size;
  }
  return text;
}

/** As `spec.trigger` would say it. */
export function triggerFieldsOf(trigger: Trigger): Record<string, string> | undefined {
  switch (trigger.kind) {
    case 'every':
      return { every: durationText(trigger.ms) };
    case 'at':
      return trigger.timeZone === 'UTC' ? { at: trigger.cron } : { at: trigger.cron, timeZone: trigger.timeZone };
    case 'feed':
      return { feed: trigger.source };
    case 'manual':
      return undefined;
  }
}

export function triggerText(trigger: Trigger): string {
  return [trigger.kind, ...Object.values(triggerFieldsOf(trigger) ?? {})].join(' ').slice(0, 320);
}
