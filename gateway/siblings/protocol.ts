// Pod to pod, over mutual RA-TLS. Each consent says for itself which runtimes may hold it.
import * as z from 'zod';
import { grantSchema } from '../api/consent.ts';
import { publicKeySchema } from '../api/ids.ts';

export const SIBLING_PREFIX = '/sibling';
/** `PUT` with `?holder=KEY&from=BOOT`: the ciphertext of a folder that is moving here. */
export const FOLDER_PATH = '/sibling/folder';
/** A consent may carry a large policy. */
export const MAX_GRANTS_AT_ONCE = 50;
export const MAX_SIBLING_BYTES = 64 * 2 ** 20;

const holders = z.array(publicKeySchema).max(20_000);

export const siblingMethods = {
  /** `from` is the caller's boot. Only a listed sibling may add a holder, since each one costs memory. */
  keep: {
    input: z.object({ from: z.string().max(64), grants: z.array(grantSchema).max(MAX_GRANTS_AT_ONCE) }),
    output: z.object({ kept: holders }),
  },
  /** Gives the grants that the caller may hold, and goes on holding them. */
  reclaim: { input: z.object({ holders }), output: z.object({ grants: z.array(grantSchema) }) },
  /** A holder who has no folder is moving here, so a tombstone from an earlier stay no longer holds. */
  expect: { input: z.object({ from: z.string().max(64), holder: publicKeySchema }), output: z.object({}) },
  drop: { input: z.object({ holders }), output: z.object({}) },
};
