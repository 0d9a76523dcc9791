/** agent.yaml: an Agent's fields in snake_case, with `on` for `feed`, and as people type them. */
import * as z from 'zod';
import { type Definition, definitionFields, withoutDefaults } from './agent.ts';
import { tidyCron } from './cron.ts';
import { tidyDuration } from './duration.ts';
import { InputError, quoted } from './input-error.ts';
import { triggerFields } from './schedule.ts';
import { MAX_FILE_BYTES } from './skill.ts';
import { tidyTimeZone } from './time-zone.ts';
import { readYaml, writeYaml } from './yaml-text.ts';

export const SETTINGS_FILE = 'agent.yaml';

/** Respells a value before `schema` sees it. Numbers count as text, so that `every: 30` is asked for its unit. */
function typed<Schema extends z.ZodType>(tidy: (text: string) => string, schema: Schema) {
  return z.preprocess((value, context) => {
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    try {
      return tidy(String(value));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      context.addIssue({ code: 'custom', message: error.message });
      return value;
    }
  }, schema);
}

const LONG_NAMES =
  /\b((SUN|MON|TUES|WEDNES|THURS|FRI|SATUR)DAY|(JAN|FEBR)UARY|MARCH|APRIL|JUNE|JULY|AUGUST|(SEPTEM|OCTO|NOVEM|DECEM)BER)\b/g;

function tidyFiveFields(typed: string): string {
  const text = tidyCron(typed)
    .replace(LONG_NAMES, (name) => name.slice(0, 3))
    .replaceAll(', ', ',')
    .replaceAll('–', '-');
  if (text.split(' ').length !== 6) return text;
  throw new InputError(`${quoted(text)} has six fields, and a schedule has five`, {
    fix: 'Remove the seconds or the year. For less than a minute, use "every".',
  });
}

const isBlank = (value: unknown) => value === null || (typeof value === 'string' && value.trim() === '');
const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Takes the other spellings that Go's cron library allows: `@every 2h`, and a `CRON_TZ=` prefix. */
function respellTrigger(trigger: unknown): unknown {
  if (!isMapping(trigger)) return trigger;
  const { at, ...others } = trigger;
  if (typeof at !== 'string') return trigger;
  const [, zone, cron] = /^\s*(?:CRON_)?TZ=(\S+) (.*)$/.exec(at) ?? [];
  if (zone && (others.time_zone ?? zone) === zone) return { ...others, at: cron, time_zone: zone };
  const [, every] = /^\s*@every (.*)$/i.exec(at) ?? [];
  return every && others.every === undefined ? { ...others, every } : trigger;
}

const triggerSchema = z
  .strictObject(
    {
      every: typed(tidyDuration, triggerFields.every),
      at: typed(tidyFiveFields, triggerFields.at),
      time_zone: typed(tidyTimeZone, triggerFields.timeZone),
      on: triggerFields.feed,
    },
    { error: ({ code }) => (code === 'invalid_type' ? 'must hold every, at or on, such as {every: 2h}.' : undefined) },
  )
  .superRefine((trigger, context) => {
    const [first, second] = (['every', 'at', 'on'] as const).filter((key) => trigger[key] !== undefined);
    if (second) {
      const message = `is a second trigger beside "${first}". Keep one, or make two agents.`;
      context.addIssue({ code: 'custom', path: [second], message });
    } else if (trigger.time_zone && first !== 'at') {
      context.addIssue({ code: 'custom', path: ['time_zone'], message: 'applies only to "at". Remove it.' });
    }
  });

const { limits } = definitionFields;

export const agentSettingsSchema = z.strictObject({
  prompt: definitionFields.prompt,
  trigger: z.preprocess(respellTrigger, triggerSchema).optional().describe('Absent means on request only.'),
  debounce: typed(tidyDuration, definitionFields.debounce),
  min_interval: typed(tidyDuration, definitionFields.minInterval),
  paused: z.boolean().default(false).describe('Start no run.'),
  run_on_request: definitionFields.runOnRequest,
  tools: definitionFields.tools,
  limits: z
    .strictObject({
      runs_per_day: limits.unwrap().shape.runsPerDay,
      tokens_per_day: limits.unwrap().shape.tokensPerDay,
    })
    .optional()
    .describe("These can only lower the harness's and the holder's limits."),
  policy: definitionFields.policy,
});

/** Keys that a template may leave blank. Not `tools`, `limits` or `policy`, where absent means "anything goes". */
const MAY_BE_BLANK = new Set([
  'prompt',
  'trigger',
  'every',
  'at',
  'on',
  'time_zone',
  'debounce',
  'min_interval',
  'paused',
]);

function dropBlanks(settings: unknown, dropped: (path: string[]) => void, parent: string[] = []): unknown {
  if (!isMapping(settings)) return settings;
  const kept = Object.entries(settings).flatMap(([key, value]) => {
    if (!MAY_BE_BLANK.has(key) || !isBlank(value)) {
      return [[key, key === 'trigger' ? dropBlanks(value, dropped, [key]) : value]];
    }
    dropped([...parent, key]);
    return [];
  });
  return Object.fromEntries(kept);
}

/** Leaves out keys whose value is undefined, as JSON would. */
const defined = <T extends object>(fields: T) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

/** As in `prompt: Post to #general`. A comment that is meant as one has a space after its mark. */
const CUT_PROMPT = /^\s*prompt: +[^ "'|>#][^#]* #[^ #]/;

export function readAgentSettings(saved: string) {
  const lines = saved.split(/\r\n?|\n/).map((line) => line.trimEnd());
  const document = readYaml(lines.join('\n'), SETTINGS_FILE, MAX_FILE_BYTES);
  const warnings: string[] = [];
  const warn = (path: string[], text: string) =>
    warnings.push(`${SETTINGS_FILE}:${document.lineOf(path)}: ${path.join('.')} ${text}`);
  if (CUT_PROMPT.test(lines[document.lineOf(['prompt']) - 1] ?? '')) {
    warn(['prompt'], 'ends at the "#", which starts a comment. To keep the rest, put it in quotes.');
  }
  const dropped = (path: string[]) => warn(path, 'is blank, and counts as not set.');
  const settings = document.parse(z.preprocess((value) => dropBlanks(value, dropped), agentSettingsSchema));

  const { every, at, time_zone: timeZone, on: feed } = settings.trigger ?? {};
  const fields = defined({
    prompt: settings.prompt,
    trigger: (every ?? at ?? feed) ? defined({ every, at, timeZone, feed }) : undefined,
    debounce: settings.debounce,
    minInterval: settings.min_interval,
    runOnRequest: settings.run_on_request,
    tools: settings.tools,
    limits: defined({ runsPerDay: settings.limits?.runs_per_day, tokensPerDay: settings.limits?.tokens_per_day }),
    policy: settings.policy,
  });
  return { fields, paused: settings.paused, warnings };
}

export function writeAgentSettings(definition: Definition, paused: boolean): string {
  const { trigger, limits, ...set } = withoutDefaults(definition, paused);
  return writeYaml({
    // Always there, so that the file is never empty.
    prompt: definition.prompt,
    trigger: trigger && { every: trigger.every, at: trigger.at, time_zone: trigger.timeZone, on: trigger.feed },
    debounce: set.debounce,
    min_interval: set.minInterval,
    paused: set.paused,
    run_on_request: set.runOnRequest,
    tools: set.tools,
    limits: limits && { runs_per_day: limits.runsPerDay, tokens_per_day: limits.tokensPerDay },
    policy: set.policy,
  } satisfies Record<keyof typeof agentSettingsSchema.shape, unknown>);
}
