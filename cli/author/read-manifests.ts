import * as z from 'zod';
import { type Agent, agentSchema } from '../../crds/agent.ts';
import { type Harness, harnessSchema } from '../../crds/harness.ts';
import { type Holder, holderSchema } from '../../crds/holder.ts';
import { GROUP } from '../../crds/resource.ts';
import { readYamlDocuments } from '../../crds/yaml-text.ts';
import { Refusal, UsageError } from '../failure.ts';
import { readTextFile } from './text-file.ts';

export interface Manifests {
  harnesses: Harness[];
  holders: Holder[];
  agents: Agent[];
}

const envelopeSchema = z.object({ apiVersion: z.string().optional(), kind: z.string() });

const isForeign = (object: unknown) => envelopeSchema.safeParse(object).data?.apiVersion?.startsWith(GROUP) === false;

const objectSchema = z.preprocess(
  (object) => (isForeign(object) ? undefined : object),
  z
    .discriminatedUnion('kind', [harnessSchema, holderSchema, agentSchema], {
      error: 'must be Harness, Holder or Agent.',
    })
    .optional(),
);
const listSchema = z.object({ items: z.array(objectSchema) });

/** Our resources in a YAML or JSON file (`-` is standard input), with their defaults. Other groups' are passed over. */
export async function readManifests(file: string): Promise<Manifests> {
  const manifests: Manifests = { harnesses: [], holders: [], agents: [] };
  for (const document of readYamlDocuments(await readTextFile(file), file)) {
    // `kubectl get -o yaml` prints a List.
    const isList = envelopeSchema.safeParse(document.value).data?.kind === 'List';
    for (const object of isList ? document.parse(listSchema).items : [document.parse(objectSchema)]) {
      if (object?.kind === 'Harness') manifests.harnesses.push(object);
      if (object?.kind === 'Holder') manifests.holders.push(object);
      if (object?.kind === 'Agent') manifests.agents.push(object);
    }
  }
  return manifests;
}

/** The object of that name, or the only one. */
export function chooseOne<T extends { metadata: { name: string } }>(
  objects: T[],
  { file, kind, name }: { file: string; kind: string; name: string | undefined },
): T {
  const [only, another] = objects.filter(({ metadata }) => (name ?? metadata.name) === metadata.name);
  if (!only) throw new Refusal(`${file} holds no ${kind}${name ? ` named ${name}` : ''}.`);
  if (!another) return only;
  if (name) throw new Refusal(`${file} holds more than one ${kind} named ${name}. Keep one.`);
  throw new UsageError(`${file} holds more than one ${kind}. Choose one, as in --name ${only.metadata.name}.`);
}
