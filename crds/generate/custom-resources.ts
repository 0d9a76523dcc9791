import type * as z from 'zod';
import { agentSchema } from '../agent.ts';
import { harnessSchema } from '../harness.ts';
import { holderSchema } from '../holder.ts';
import { GROUP, VERSION } from '../resource.ts';
import { agentStatusSchema, harnessStatusSchema, holderStatusSchema, printerColumns } from '../status.ts';
import { type JsonSchema, jsonSchemaOf, mapValuesOf, typesOf } from './json-schema.ts';

export interface ResourceKind {
  kind: keyof typeof printerColumns;
  plural: string;
  schema: z.ZodType;
  status: z.ZodType;
  rules?: JsonSchema['x-kubernetes-validations'];
  scale?: Record<string, string>;
}

export const resourceKinds: ResourceKind[] = [
  {
    kind: 'Harness',
    plural: 'harnesses',
    schema: harnessSchema,
    status: harnessStatusSchema,
    scale: {
      specReplicasPath: '.spec.replicas',
      statusReplicasPath: '.status.replicas',
      labelSelectorPath: '.status.selector',
    },
  },
  { kind: 'Holder', plural: 'holders', schema: holderSchema, status: holderStatusSchema },
  {
    kind: 'Agent',
    plural: 'agents',
    schema: agentSchema,
    status: agentStatusSchema,
    rules: [
      {
        rule: 'has(self.spec.name) || size(self.metadata.name) <= 64',
        message: 'is needed when metadata.name is longer than 64 characters. Set it to a shorter folder name.',
        fieldPath: '.spec.name',
      },
    ],
  },
];

/** The API server's own message for `pattern` prints the expression and no fix, so patterns become CEL. */
function patternRules(schema: JsonSchema | undefined, rule: (matches: string) => string, subject = '') {
  if (!schema?.pattern) return [];
  const matches = `matches(r'${schema.pattern.replaceAll('\\/', '/')}')`;
  return [{ rule: rule(matches), message: `${subject}${schema.patternErrorMessage}` }];
}

/** Rewrites JSON Schema as the structural subset that Kubernetes accepts. */
function structural(schema: JsonSchema): JsonSchema {
  const { type, anyOf, properties, items, additionalProperties, propertyNames, $comment, ...rest } = schema;
  const { pattern, patternErrorMessage, const: constant, 'x-kubernetes-validations': ownRules = [], ...result } = rest;
  const types = typesOf(schema);
  const values = mapValuesOf(schema);

  if (types.length === 1) result.type = types[0];
  else if (types.join() === 'integer,string') result['x-kubernetes-int-or-string'] = true;
  else result['x-kubernetes-preserve-unknown-fields'] = true;

  if (constant !== undefined) result.enum = [constant];
  if (result.minimum === Number.MIN_SAFE_INTEGER) delete result.minimum;
  if (items) result.items = structural(items);
  if (values) result.additionalProperties = structural(values);
  else if (additionalProperties) result['x-kubernetes-preserve-unknown-fields'] = true;
  else if (properties) {
    result.properties = Object.fromEntries(Object.entries(properties).map(([key, value]) => [key, structural(value)]));
  }

  const rules = [
    ...patternRules(schema, (matches) => `self.${matches}`),
    ...patternRules(propertyNames, (matches) => `self.all(key, key.${matches})`, 'each key '),
    ...ownRules,
  ];
  return rules.length > 0 ? { ...result, 'x-kubernetes-validations': rules } : result;
}

function statusSchemaOf({ status }: ResourceKind): JsonSchema {
  const { $schema, ...schema } = structural(jsonSchemaOf(status));
  const conditions = {
    ...schema.properties?.conditions,
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
  };
  // Without it, kstatus would take an object that nothing has reconciled yet for a healthy one.
  return { ...schema, default: { observedGeneration: -1 }, properties: { ...schema.properties, conditions } };
}

export function customResourceDefinition(resource: ResourceKind) {
  const { kind, plural, rules = [], scale } = resource;
  const { description, properties: { metadata, spec = {} } = {} } = jsonSchemaOf(resource.schema);
  const nameRules = patternRules(metadata?.properties?.name, (matches) => `self.metadata.name.${matches}`, 'the name ');
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${GROUP}`,
      annotations: { 'helm.sh/resource-policy': 'keep', 'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false' },
    },
    spec: {
      group: GROUP,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), categories: ['holdfast'] },
      scope: 'Namespaced',
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          additionalPrinterColumns: printerColumns[kind],
          subresources: { status: {}, scale },
          schema: {
            openAPIV3Schema: {
              description,
              type: 'object',
              required: ['spec'],
              properties: {
                apiVersion: { type: 'string' },
                kind: { type: 'string' },
                metadata: { type: 'object' },
                spec: structural(spec),
                status: statusSchemaOf(resource),
              },
              'x-kubernetes-validations': [...nameRules, ...rules],
            },
          },
        },
      ],
    },
  };
}
