import * as z from 'zod';
import { InputError } from './input-error.ts';

/** Metadata that the CRD generator passes to the API server as CEL rules. */
export function cel(...rules: { rule: string; message: string; fieldPath?: string }[]) {
  return { 'x-kubernetes-validations': rules };
}

/** One pattern and one message for zod, the API server and editors, so it must mean the same in RE2. */
export function patterned(pattern: RegExp, maxLength: number, message: string) {
  return z
    .string({ error: (issue) => (issue.input === undefined ? undefined : message) })
    .max(maxLength, { abort: true })
    .regex(pattern, { error: message, abort: true })
    .meta({ patternErrorMessage: message });
}

/** A zod refinement from a function that throws `InputError`. */
export function passes<T>(check: (value: T) => unknown) {
  return (value: T, context: z.RefinementCtx) => {
    try {
      check(value);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      context.addIssue({
        code: 'custom',
        message: error.at({ file: undefined, field: undefined }).message,
        path: error.field?.split('.') ?? [],
      });
    }
  };
}

export function unique<T>(keyOf: (item: T) => string) {
  return (items: T[], context: z.RefinementCtx) => {
    const seen = new Set<string>();
    items.forEach((item, index) => {
      const key = keyOf(item);
      if (seen.has(key)) {
        context.addIssue({ code: 'custom', path: [index], message: `repeats "${key}". Rename or remove one.` });
      }
      seen.add(key);
    });
  };
}

/** Free text that survives JSON, YAML and the API server unchanged. */
export function text(maxLength: number) {
  return z
    .string()
    .max(maxLength, { abort: true })
    .refine((value) => value.isWellFormed() && !value.includes('\0'), 'holds binary data. Use plain text.');
}

export function hex(length: number) {
  return patterned(new RegExp(`^[0-9a-f]{${length}}$`), length, `must be ${length} lower-case hex digits.`);
}

export const digestSchema = hex(64);

export const publicKeySchema = patterned(
  /^ed25519:[A-Za-z0-9_-]{43}$/,
  51,
  'must be "ed25519:" and 43 base64url characters. Copy the key that holdfast printed.',
);

export const signatureSchema = z.string().max(4096).default('');

export const objectNameSchema = patterned(
  /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/,
  253,
  'must be a Kubernetes name: lower-case letters, digits, "-" and ".".',
);

export const imageSchema = patterned(
  /^[a-z0-9][A-Za-z0-9._:/-]*@sha256:[0-9a-f]{64}$/,
  512,
  'must be pinned by digest. Write it as registry/name@sha256:<64 hex digits>.',
);

/** No double underscore, which separates server from call in the names that the model sees. */
export const serverNameSchema = patterned(
  /^[a-z][a-z0-9]*([_-][a-z0-9]+)*$/,
  32,
  'must be a tool server name such as mail or web_search: lower-case words joined by "_" or "-".',
);

export const runsPerDaySchema = z.int().min(1).max(1_000_000);
export const tokensPerDaySchema = z.int().min(1).max(1_000_000_000_000);

export function mapOf<Value extends z.ZodType>(key: z.ZodString, value: Value, maxProperties: number) {
  return z
    .record(key, value)
    .refine((map) => Object.keys(map).length <= maxProperties, `has more than ${maxProperties} entries. Remove some.`)
    .meta({ maxProperties });
}

/** Fits in a label value. */
export const holderNameSchema = patterned(
  /^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/,
  253,
  'must be at most 63 lower-case letters, digits, "-" and ".", such as alice.',
);

export function immutable(why: string) {
  return cel({ rule: 'self == oldSelf', message: `cannot change: ${why}` });
}
