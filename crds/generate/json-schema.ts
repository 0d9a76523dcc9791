import * as z from 'zod';

/** The part of JSON Schema that our zod schemas produce. */
export interface JsonSchema {
  type?: string | string[];
  description?: string;
  /** The range of a duration or size, in words. */
  $comment?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  propertyNames?: JsonSchema;
  items?: JsonSchema;
  anyOf?: JsonSchema[];
  pattern?: string;
  patternErrorMessage?: string;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  maxItems?: number;
  maxProperties?: number;
  'x-kubernetes-validations'?: { rule: string; message: string; fieldPath?: string }[];
  [keyword: string]: unknown;
}

/** What a user may write: a field with a default is not required. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }) as JsonSchema;
}

/** The values of a map, as opposed to an object with fixed keys. */
export function mapValuesOf({ propertyNames, additionalProperties }: JsonSchema): JsonSchema | undefined {
  return propertyNames && typeof additionalProperties === 'object' ? additionalProperties : undefined;
}

export function typesOf(schema: JsonSchema): string[] {
  return (schema.anyOf ?? [schema]).flatMap(({ type = [] }) => type);
}

/** For an editor's YAML plugin, which has no use for CEL. */
export function editorSchemaOf(schema: z.ZodType, title: string): string {
  const withoutCel = (key: string, value: unknown) => (key === 'x-kubernetes-validations' ? undefined : value);
  return `${JSON.stringify({ title, ...jsonSchemaOf(schema) }, withoutCel, 2)}\n`;
}
