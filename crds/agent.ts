import * as z from 'zod';
import { digestOf } from './digest.ts';
import {
  holderNameSchema,
  immutable,
  mapOf,
  passes,
  patterned,
  runsPerDaySchema,
  serverNameSchema,
  signatureSchema,
  text,
  tokensPerDaySchema,
} from './fields.ts';
import { InputError } from './input-error.ts';
import { parseInput } from './parse-input.ts';
import { policySchema } from './policy.ts';
import { resourceSchema } from './resource.ts';
import { timingFields } from './schedule.ts';
import { MAX_SKILLS, checkSkills, fileTextSchema, skillFilesSchema, skillNameSchema } from './skill.ts';

const DEFAULT_PROMPT = 'Do the work that your instructions describe.';
/** Keeps an Agent, with its status, under etcd's limit for one object. */
export const MAX_DEFINITION_BYTES = 1024 * 1024;

/** A folder's name: capitals, spaces and any script, but nothing that a path or a terminal reads. */
export const agentNameSchema = patterned(
  // eslint-disable-next-line no-control-regex
  /^[^./\\\x00-\x20\x7f-\x9f]([^/\\\x00-\x1f\x7f-\x9f]*[^/\\\x00-\x20\x7f-\x9f])?$/,
  64,
  'must be a folder name: no slash or control character, no leading dot, and no space at either end.',
)
  .refine((name) => name.isWellFormed() && Buffer.byteLength(name) <= 64, 'is longer than 64 bytes. Shorten it.')
  .refine((name) => name !== '__proto__', 'is reserved. Choose another name.');

const filled = (schema: z.ZodString) => schema.refine((value) => value.trim() !== '', 'is blank. Write something.');

/** Hashed with their defaults filled: never change a default, and give none to a new field. */
export const definitionFields = {
  name: agentNameSchema.describe("The folder's name, unique per holder. Defaults to `metadata.name`."),
  instructions: filled(fileTextSchema).describe('What the agent is and does: `agent.md`.'),
  prompt: filled(text(65_536)).default(DEFAULT_PROMPT).describe('The message that opens each run.'),
  ...timingFields,
  runOnRequest: z.boolean().default(false).describe('Whether the cluster may ask for a run. The holder always may.'),
  skills: mapOf(skillNameSchema, skillFilesSchema, MAX_SKILLS)
    .default({})
    .describe("The agent's own skills: by name, each file's path and text."),
  tools: z
    .array(serverNameSchema)
    .max(32)
    .optional()
    .describe("The tool servers that it may use. Absent means all of the harness's."),
  limits: z
    .strictObject({
      runsPerDay: runsPerDaySchema.optional().describe('Runs per UTC day.'),
      tokensPerDay: tokensPerDaySchema.optional().describe('Tokens per UTC day.'),
    })
    .prefault({})
    .describe("These can only lower the harness's and the holder's limits."),
  policy: policySchema.prefault({}).describe("The agent's rules for its tool calls."),
};

/** The signed part of an Agent. */
export const definitionSchema = z.strictObject(definitionFields).superRefine(
  passes((definition) => {
    if (Buffer.byteLength(JSON.stringify(definition)) > MAX_DEFINITION_BYTES) {
      throw new InputError('the agent and its skills are larger than 1 MiB', { fix: 'Shorten or remove some files.' });
    }
    try {
      checkSkills(definition.skills);
    } catch (error) {
      throw error instanceof InputError ? new InputError(error.message, { field: 'skills' }) : error;
    }
  }),
);
export type Definition = z.infer<typeof definitionSchema>;

export const agentSpecSchema = z.strictObject({
  holder: holderNameSchema
    .meta(immutable('its runs and files belong to that holder. Create another Agent.'))
    .describe('The Holder, in this namespace, that owns the agent. Cannot change.'),
  ...definitionFields,
  name: definitionFields.name.optional(),
  // A private agent's mirror has none.
  instructions: definitionFields.instructions.optional(),
  paused: z.boolean().default(false).describe('Start no run. Not signed.'),
  signature: signatureSchema.describe("The holder's or their publisher's signature, from `holdfast sign`."),
});

export const agentSchema = resourceSchema('Agent', agentSpecSchema).describe(
  'An agent of one holder: what it does, and when it runs.',
);
export type Agent = z.infer<typeof agentSchema>;

/** Throws `InputError` if the Agent has no instructions, or a skill that would not load. */
export function definitionOf(agent: Pick<Agent, 'spec'> & { metadata: { name: string } }): Definition {
  const { holder, paused, signature, name = agent.metadata.name, ...signed } = agent.spec;
  return parseInput(definitionSchema, { name, ...signed }, (path) => ({ field: ['spec', ...path].join('.') }));
}

export function definitionDigest(definition: Definition): string {
  return digestOf(definition);
}

function omitDefaults<T extends object>(fields: T, shape: Record<string, z.ZodType>): Partial<T> {
  const isDefault = (key: string, value: unknown) => {
    const fallback: unknown = shape[key]?.safeParse(undefined).data;
    return fallback !== undefined && digestOf([value]) === digestOf([fallback]);
  };
  return Object.fromEntries(Object.entries(fields).filter(([key, value]) => !isDefault(key, value))) as Partial<T>;
}

/** The fewest fields that parse back to the same definition, for files that people read. */
export function withoutDefaults(definition: Definition, paused: boolean) {
  const { policy, ...fields } = omitDefaults({ ...definition, paused }, agentSpecSchema.shape);
  return { ...fields, policy: policy && omitDefaults(policy, policySchema.shape) };
}
