import { withoutDefaults } from '../../crds/agent.ts';
import { renderAgentFolder } from '../../crds/agent-folder.ts';
import { digestOf } from '../../crds/digest.ts';
import { holderNameSchema, objectNameSchema } from '../../crds/fields.ts';
import { API_VERSION } from '../../crds/resource.ts';
import { writeYaml } from '../../crds/yaml-text.ts';
import { UsageError } from '../failure.ts';
import { type OutputOptions, printDocument, printJson, warn } from '../output.ts';
import { readAgentFolder } from './read-agent-folder.ts';

export interface ImportOptions extends OutputOptions {
  holder: string;
  name?: string;
  namespace?: string;
}

/** A plain `kubectl apply` copies the object into an annotation, and those hold 256 KiB in all. */
const CLIENT_SIDE_APPLY_BYTES = 200 * 1024;
/** kubectl sends these unescaped in JSON, which the API server then reads as YAML. */
const UNFIT_FOR_SERVER_SIDE_APPLY = /[\x7f-\x9f\ufffe\uffff]/;

/** "Inbox triage" becomes inbox-triage-alice. A name that would lose more than its capitals and spaces gains a digest. */
function objectName(agent: string, holder: string): string {
  const words = agent
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['agent'];
  const isPlain = /^[a-z0-9]+([ -][a-z0-9]+)*$/i.test(agent);
  return [...words, ...(isPlain ? [] : [digestOf([agent]).slice(0, 6)]), holder].join('-');
}

export async function importAgent(folder: string, options: ImportOptions): Promise<void> {
  const { holder, namespace } = options;
  const flags = {
    holder: holderNameSchema.safeParse(holder),
    namespace: objectNameSchema.optional().safeParse(namespace),
  };
  for (const [flag, { error }] of Object.entries(flags)) {
    if (error) throw new UsageError(`--${flag} ${error.issues[0]?.message}`);
  }
  const { definition, paused } = await readAgentFolder(folder, options.name);
  const agent = {
    apiVersion: API_VERSION,
    kind: 'Agent',
    metadata: { name: objectName(definition.name, holder), namespace },
    spec: { holder, ...withoutDefaults(definition, paused) },
  };

  if (Buffer.byteLength(JSON.stringify(agent)) > CLIENT_SIDE_APPLY_BYTES) {
    warn('this Agent is large. Apply it with "kubectl apply --server-side".');
  }
  for (const [path, text] of Object.entries(renderAgentFolder(definition, paused))) {
    const index = text.search(UNFIT_FOR_SERVER_SIDE_APPLY);
    if (index < 0) continue;
    const line = text.slice(0, index).split('\n').length;
    warn(`${path}:${line}: server-side apply refuses or alters a control character here. Remove it.`);
  }
  if (options.output === 'json') printJson(agent);
  else printDocument(writeYaml(agent));
}
