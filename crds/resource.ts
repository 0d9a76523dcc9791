import * as z from 'zod';
import { objectNameSchema } from './fields.ts';

export const GROUP = 'holdfast.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

/** The envelope of a resource, in a file or as stored. Status is the operator's, and is passed through unread. */
export function resourceSchema<Kind extends string, Spec extends z.ZodType>(
  kind: Kind,
  spec: Spec,
  name: z.ZodString = objectNameSchema,
) {
  return z.strictObject({
    apiVersion: z.literal(API_VERSION).default(API_VERSION),
    kind: z.literal(kind),
    metadata: z.looseObject({
      name,
      namespace: z.string().optional(),
      labels: z.record(z.string(), z.string()).optional(),
      annotations: z.record(z.string(), z.string()).optional(),
    }),
    spec,
    status: z.unknown().optional(),
  });
}
