import * as z from 'zod';
import { holderNameSchema, immutable, publicKeySchema, runsPerDaySchema, tokensPerDaySchema } from './fields.ts';
import { harnessNameSchema } from './harness.ts';
import { resourceSchema } from './resource.ts';

export const holderSpecSchema = z.strictObject({
  harness: harnessNameSchema
    .meta(immutable('the folder lives in that harness. Create another Holder.'))
    .describe('The Harness, in this namespace, that keeps the folder. Cannot change.'),
  publicKey: publicKeySchema
    .meta(immutable('another key is another holder. Create another Holder.'))
    .describe("The wallet's signing key. Cannot change."),
  paused: z.boolean().default(false).describe("Start no run for any of this holder's agents."),
  limits: z
    .strictObject({
      runsPerDay: runsPerDaySchema.optional().describe('Runs per agent and UTC day.'),
      tokensPerDay: tokensPerDaySchema.optional().describe('Tokens for the whole holder per UTC day.'),
    })
    .prefault({})
    .describe("These can only lower the harness's limits."),
});

export const holderSchema = resourceSchema('Holder', holderSpecSchema, holderNameSchema).describe(
  'A person with a wallet key, and their sealed folder in a harness.',
);
export type Holder = z.infer<typeof holderSchema>;
