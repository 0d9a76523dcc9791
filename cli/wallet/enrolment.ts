import * as z from 'zod';
import { consentSchema } from '../../gateway/api/consent.ts';
import { digestSchema, ledgerHeadSchema, timeSchema } from '../../gateway/api/ids.ts';

const routeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('relay'), address: z.string() }),
  z.object({ kind: z.literal('cluster'), context: z.string(), kubeconfig: z.string().optional() }),
]);
export type Route = z.infer<typeof routeSchema>;

/** What a runtime is, in the words that the holder reads: lines under a heading. */
const factsSchema = z.record(z.string(), z.array(z.string()));
export type Facts = z.infer<typeof factsSchema>;

export const enrolmentSchema = z.object({
  namespace: z.string(),
  harness: z.string(),
  route: routeSchema,
  /** The terms that the holder last signed. */
  consent: consentSchema,
  /** What the holder was shown when they agreed. */
  shown: z.object({ identity: digestSchema, facts: factsSchema }),
  ledgerHead: ledgerHeadSchema.optional(),
  revokedAt: timeSchema.optional(),
});

/** A wallet's standing with one harness. Once there is one, a missing folder is a loss, and no reason to make another. */
export type Enrolment = z.infer<typeof enrolmentSchema>;

export interface Place {
  namespace: string;
  harness: string;
}

export function nameOfPlace({ namespace, harness }: Place): string {
  return `${namespace}/${harness}`;
}

export function samePlace(one: Place, other: Place): boolean {
  return nameOfPlace(one) === nameOfPlace(other);
}
