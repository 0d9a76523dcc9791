import { agentSettingsSchema } from '../agent-settings.ts';
import { policySchema } from '../policy.ts';
import type { Files } from '../skill.ts';
import { writeYaml } from '../yaml-text.ts';
import { type ResourceKind, customResourceDefinition, resourceKinds } from './custom-resources.ts';
import { editorSchemaOf } from './json-schema.ts';
import { referencePage } from './reference.ts';

/** A template, because Helm never upgrades what lies in a chart's crds/ folder. */
function chartTemplate(resource: ResourceKind): string {
  return [
    '{{- /* Generated from crds/ by scripts/generate.ts. */ -}}',
    '{{- if .Values.crds.install }}',
    `${writeYaml(customResourceDefinition(resource))}{{- end }}\n`,
  ].join('\n');
}

/** Every file that is made from the schemas, by its path in the repository. */
export function generatedFiles(): Files {
  const files: Files = {
    'docs/reference.md': referencePage(),
    'schemas/agent-yaml.json': editorSchemaOf(agentSettingsSchema, 'agent.yaml'),
    'schemas/policy.json': editorSchemaOf(policySchema, 'Holdfast policy'),
  };
  for (const resource of resourceKinds) {
    files[`charts/holdfast/templates/crds/${resource.plural}.yaml`] = chartTemplate(resource);
    files[`schemas/${resource.kind.toLowerCase()}.json`] = editorSchemaOf(resource.schema, resource.kind);
  }
  return files;
}
