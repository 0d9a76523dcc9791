import * as z from 'zod';
import { definitionSchema } from '../../crds/agent.ts';
import { digestSchema, timeSchema } from './ids.ts';

export const filesSchema = z.record(z.string().max(1024), z.string());

const askSubjectSchema = z.discriminatedUnion('kind', [
  /** Approving it is signing it. */
  z.object({
    kind: z.literal('definition'),
    origin: z.enum(['cluster', 'private']),
    definition: definitionSchema,
    digest: digestSchema,
    paused: z.boolean(),
  }),
  z.object({ kind: z.literal('removal'), agent: z.string() }),
  /** A general skill. `files` is null to remove it. */
  z.object({ kind: z.literal('skill'), name: z.string(), files: filesSchema.nullable() }),
  /** A tool needs something from the holder. `message` is the tool's own text. */
  z.object({ kind: z.literal('access'), tool: z.string(), message: z.string() }),
  /** A call that policy holds. Without `agent` it was made in chat. */
  z.object({
    kind: z.literal('call'),
    agent: z.string().optional(),
    tool: z.string(),
    args: z.unknown(),
    rule: z.string().nullable(),
    authority: z.string(),
  }),
]);
export type AskSubject = z.infer<typeof askSubjectSchema>;

/** `id` is a digest of the subject, so an answer covers the exact text that the holder saw. */
export const askSchema = z.object({ id: z.string().max(64), raisedAt: timeSchema, subject: askSubjectSchema });
export type Ask = z.infer<typeof askSchema>;
