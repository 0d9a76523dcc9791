import { CronExpressionParser } from 'cron-parser';
import { LRUCache } from 'lru-cache';
import { InputError, quoted } from './input-error.ts';

export const MAX_CRON_LENGTH = 256;
export const CRON_FIX = 'Write minute, hour, day of month, month and day of week, such as "0 17 * * FRI", or @daily.';

const DESCRIPTORS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

/** As much as the API server can check; `parseCron` does the rest. */
export const CRON_SHAPE = new RegExp(
  `^(${[...DESCRIPTORS.keys()].join('|')}|([0-9*?,/-]+ +){3}[0-9A-Za-z*?,/-]+ +[0-9A-Za-z*?,/-]+)$`,
);

const FIELDS = [
  { key: 'minute', label: 'minute', range: '0-59' },
  { key: 'hour', label: 'hour', range: '0-23' },
  { key: 'dayOfMonth', label: 'day of month', range: '1-31' },
  { key: 'month', label: 'month', range: '1-12 or JAN-DEC' },
  { key: 'dayOfWeek', label: 'day of week', range: '0-7 or SUN-SAT' },
] as const;

/** Keeps out cron-parser's extensions (L, W, #, and H, which is random on each parse). */
const ITEM = /^(\*|(\d{1,2}|[a-z]{3})(-(\d{1,2}|[a-z]{3}))?)(\/\d{1,2})?$/i;
const LONGEST_MONTHS = [0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** A schedule on the wall clock. Lists are sorted; Sunday is 0. */
export interface Cron {
  minutes: number[];
  hours: number[];
  daysOfMonth: number[];
  months: number[];
  daysOfWeek: number[];
  /** Both day fields are restricted, so a day matches if either does. */
  eitherDay: boolean;
}

/** Items go to cron-parser one by one, because it refuses lists that overlap, such as `0,7`. */
function expandItem(item: string, position: 0 | 1 | 2 | 3 | 4): number[] {
  const { key, label, range } = FIELDS[position];
  const refusal = () =>
    new InputError(`${quoted(item)} is not a valid ${label}`, {
      fix: `Use ${range}, as a value, a rising range, a list or a step such as */2.`,
    });
  if (!ITEM.test(item)) throw refusal();
  try {
    const alone = FIELDS.map((_, index) => (index === position ? item : '*')).join(' ');
    return CronExpressionParser.parse(alone).fields[key].values.map(Number);
  } catch {
    throw refusal();
  }
}

const items = new LRUCache<string, number[]>({
  max: 2048,
  memoMethod: (key) => expandItem(key.slice(1), Number(key[0]) as 0),
});

function readCron(text: string): Cron {
  const fields = (DESCRIPTORS.get(text) ?? text).replaceAll('?', '*').split(/ +/);
  if (text.length > MAX_CRON_LENGTH || fields.length !== FIELDS.length) {
    throw new InputError(`${quoted(text)} is not a five-field cron schedule`, { fix: CRON_FIX });
  }
  const expand = (position: number, modulus = Infinity) => {
    const values = (fields[position] ?? '').split(',').flatMap((item) => items.memo(`${position}${item}`));
    return [...new Set(values.map((value) => value % modulus))].sort((a, b) => a - b);
  };
  const restricted = (position: number) => !/(^|,)\*(\/1)?(,|$)/.test(fields[position] ?? '');
  const cron = {
    minutes: expand(0),
    hours: expand(1),
    daysOfMonth: expand(2),
    months: expand(3),
    daysOfWeek: expand(4, 7),
    eitherDay: restricted(2) && restricted(4),
  };

  const longestMonth = Math.max(...cron.months.map((month) => LONGEST_MONTHS[month] ?? 0));
  if (!cron.eitherDay && cron.daysOfMonth.every((day) => day > longestMonth)) {
    throw new InputError(`${quoted(text)} never fires`, {
      fix: 'Choose a date that exists, or remove the trigger for an agent that runs on request only.',
    });
  }
  return cron;
}

const crons = new LRUCache<string, Cron>({ max: 16_384, memoMethod: (text) => readCron(text) });

/** One spelling for each schedule, so that `fri` and `FRI` give the same digest. */
export function tidyCron(typed: string): string {
  const text = typed.trim().replace(/\s+/g, ' ');
  return text.startsWith('@') ? text.toLowerCase() : text.toUpperCase();
}

export function parseCron(text: string): Cron {
  return crons.memo(text);
}
