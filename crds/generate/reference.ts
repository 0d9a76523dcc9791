import { minTcbSchema, peerPinSchema } from '../peer-pin.ts';
import { policySchema } from '../policy.ts';
import { API_VERSION } from '../resource.ts';
import { resourceKinds } from './custom-resources.ts';
import { type JsonSchema, jsonSchemaOf, mapValuesOf, typesOf } from './json-schema.ts';

const keysOf = ({ properties = {} }: JsonSchema): string =>
  Object.entries(properties)
    .map(([key, field]) => `${key}(${keysOf(field)})`)
    .join();

/** Types that appear in several places get one table, and links to it. */
const SHARED = [
  { title: 'Policy', schema: jsonSchemaOf(policySchema), intro: 'See [policy.md](policy.md) for what rules mean.' },
  { title: 'PeerPin', schema: jsonSchemaOf(peerPinSchema), intro: 'Set `identities`, `publisher` or both.' },
  {
    title: 'MinTcb',
    schema: jsonSchemaOf(minTcbSchema),
    intro: 'Once it names one kind of CPU, the others are refused. A level that is left out is not checked.',
  },
];

const sharedTypeOf = (schema: JsonSchema) => SHARED.find((shared) => keysOf(shared.schema) === keysOf(schema));

function typeName(schema: JsonSchema): string {
  const shared = sharedTypeOf(schema);
  const values = mapValuesOf(schema);
  if (shared) return `[${shared.title}](#${shared.title.toLowerCase()})`;
  if (schema.enum) return schema.enum.map((value) => `\`${String(value)}\``).join(', ');
  if (schema.items) return `list of ${typeName(schema.items)}`;
  return values ? `map of ${typeName(values)}` : typesOf(schema).join(' or ');
}

function limitOf({
  minimum,
  maximum = Infinity,
  maxLength,
  maxItems,
  maxProperties,
  properties,
  $comment: range,
}: JsonSchema): string {
  if (maximum < Number.MAX_SAFE_INTEGER) return `${minimum} to ${maximum}`;
  if (range) return range;
  if (maxLength) return `${maxLength} characters`;
  const entries = maxItems ?? (properties ? undefined : maxProperties);
  return entries ? `${entries} entries` : '';
}

function defaultOf(schema: JsonSchema, required: boolean): string {
  if (required) return 'required';
  return schema.default === undefined || typeof schema.default === 'object'
    ? ''
    : `\`${JSON.stringify(schema.default)}\``;
}

function* fieldsOf(parent: JsonSchema, prefix: string): Generator<[string, JsonSchema, boolean]> {
  for (const [key, field] of Object.entries(parent.properties ?? {})) {
    const path = prefix + key;
    yield [path, field, parent.required?.includes(key) ?? false];
    const values = mapValuesOf(field);
    if (field.items) yield* fieldsOf(field.items, `${path}[].`);
    else if (values) yield* fieldsOf(values, `${path}.*.`);
    else if (!sharedTypeOf(field)) yield* fieldsOf(field, `${path}.`);
  }
}

function table(heading: string[], rows: string[][]): string {
  return [heading, heading.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function inputTable(schema: JsonSchema): string {
  const rows = [...fieldsOf(schema, '')].map(([path, field, required]) => [
    `\`${path}\``,
    typeName(field),
    defaultOf(field, required),
    limitOf(field),
    field.description ?? '',
  ]);
  return table(['Field', 'Type', 'Default', 'Limit', 'Meaning'], rows);
}

function statusTable(schema: JsonSchema): string {
  const rows = [...fieldsOf(schema, '')].map(([path, field]) => [
    `\`${path}\``,
    typeName(field),
    field.description ?? '',
  ]);
  return table(['Field', 'Type', 'Meaning'], rows);
}

export function referencePage(): string {
  const resources = resourceKinds.flatMap(({ kind, schema, status }) => {
    const { description = '', properties: { metadata, spec = {} } = {} } = jsonSchemaOf(schema);
    return [
      `## ${kind}`,
      `${description} Its name ${metadata?.properties?.name?.patternErrorMessage}`,
      `### ${kind} spec`,
      inputTable(spec),
      `### ${kind} status`,
      statusTable(jsonSchemaOf(status)),
    ];
  });
  const blocks = [
    '<!-- Generated from crds/ by scripts/generate.ts. -->',
    '# Resource reference',
    `[Harness](#harness), [Holder](#holder) and [Agent](#agent) are namespaced, in \`${API_VERSION}\`. ` +
      '`kubectl get holdfast` lists all three. Durations and schedules are described in [triggers.md](triggers.md).',
    'For completion and checks in an editor, `schemas/` has a JSON Schema for each kind, for `agent.yaml` and for ' +
      'policy files. Name one in the first line of a file:',
    '```yaml\n# yaml-language-server: $schema=path/to/schemas/agent.json\n```',
    ...resources,
    ...SHARED.flatMap(({ title, schema, intro }) => [`## ${title}`, intro, inputTable(schema)]),
  ];
  return `${blocks.join('\n\n')}\n`;
}
