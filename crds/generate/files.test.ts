import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { customResourceDefinition, resourceKinds } from './custom-resources.ts';
import { generatedFiles } from './files.ts';

test.each(Object.entries(generatedFiles()))('%s is current (run `node scripts/generate.ts` if not)', (path, text) => {
  const read = path.endsWith('.json') ? JSON.parse : String;
  expect(read(readFileSync(join(import.meta.dirname, '../..', path), 'utf8'))).toEqual(read(text));
});

function* unbounded(schema: any, path: string): Generator<string> {
  if (schema.type === 'string' && !schema.maxLength && !schema.enum) yield path;
  if (schema.items && !schema.maxItems) yield path;
  if (schema.additionalProperties && !schema.maxProperties) yield path;
  const children = { ...schema.properties, '[]': schema.items, '*': schema.additionalProperties };
  for (const [key, child] of Object.entries(children)) if (child) yield* unbounded(child, `${path}.${key}`);
}

test.each(resourceKinds)('every string, list and map of $kind is bounded', (resource) => {
  const { spec, status } = customResourceDefinition(resource).spec.versions[0].schema.openAPIV3Schema.properties;
  expect([...unbounded(spec, 'spec'), ...unbounded(status, 'status')]).toEqual([]);
});
