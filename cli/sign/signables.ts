import * as z from 'zod';
import { agentSchema, definitionDigest, definitionOf } from '../../crds/agent.ts';
import { harnessSchema } from '../../crds/harness.ts';
import { holderSchema, type Holder } from '../../crds/holder.ts';
import { InputError } from '../../crds/input-error.ts';
import { GROUP } from '../../crds/resource.ts';
import { labels } from '../../crds/annotations.ts';
import { readYamlDocuments, type YamlDocument } from '../../crds/yaml-text.ts';
import { workloadOf, type Configuration } from '../../egress/identity/configuration.ts';
import type { IdentityClaims } from '../../egress/identity/identity-signature.ts';
import { configurationIn, decodeInitdata, initdataDigest, measure } from '../../egress/identity/initdata.ts';
import { INITDATA_ANNOTATION, SIGNATURE_ANNOTATION } from '../../egress/identity/measured-pod.ts';

export type Subject =
  | { kind: 'definition'; digest: string; holder: string; namespace: string | undefined }
  | { kind: 'identity'; claims: Omit<IdentityClaims, 'serial'>; configuration: Configuration };

/** Something in a manifest that takes a signature, and where that goes. */
export interface Signable {
  /** Such as `Agent/inbox-triage`. */
  name: string;
  subject: Subject;
  signature: string;
  /** The line on which its document's contents start. */
  line: number;
  path: string[];
}

const annotated = z.object({ metadata: z.object({ annotations: z.record(z.string(), z.unknown()) }) });
const workloadSchema = z.object({ spec: z.object({ template: annotated }) });
const envelopeSchema = z.object({
  apiVersion: z.string().default(`${GROUP}/`),
  kind: z.string(),
  metadata: z.object({ name: z.string() }).optional(),
});

export function scanManifests(text: string, file: string): { signables: Signable[]; holders: Holder[] } {
  const signables: Signable[] = [];
  const holders: Holder[] = [];
  for (const document of readYamlDocuments(text, file)) {
    const { data } = envelopeSchema.safeParse(document.value);
    if (!data) continue;
    const line = document.lineOf([]);
    if (data.kind === 'List')
      throw new InputError('a List cannot be signed', { file, line, fix: 'Write its items as documents.' });
    const ours = data.apiVersion.startsWith(`${GROUP}/`);
    if (ours && data.kind === 'Holder') holders.push(document.parse(holderSchema));
    try {
      const found = ours ? resourceIn(document, data.kind) : frontIn(document);
      if (found) signables.push({ ...found, line, name: `${data.kind}/${data.metadata?.name}` });
    } catch (error) {
      throw error instanceof InputError && !error.file ? error.at({ file, line }) : error;
    }
  }
  return { signables, holders };
}

type Found = Pick<Signable, 'subject' | 'signature' | 'path'> | undefined;

function resourceIn(document: YamlDocument, kind: string): Found {
  const path = ['spec', 'signature'];
  if (kind === 'Harness') {
    const { metadata, spec } = document.parse(harnessSchema);
    const configuration = { role: 'runtime', runtime: spec.runtime } as const;
    const subject = identityOf(configuration, metadata.name, measure(configuration).digest);
    return { subject, signature: spec.signature, path };
  }
  if (kind !== 'Agent') return undefined;
  const agent = document.parse(agentSchema);
  const { metadata, spec } = agent;
  if (metadata.labels?.[labels.privateAgent]) return undefined;
  const digest = definitionDigest(definitionOf(agent));
  const subject = { kind: 'definition', digest, holder: spec.holder, namespace: metadata.namespace } as const;
  return { subject, signature: spec.signature, path };
}

/** A Deployment from `holdfast front manifest`. */
function frontIn({ value }: YamlDocument): Found {
  const annotations = workloadSchema.safeParse(value).data?.spec.template.metadata.annotations ?? {};
  const { [INITDATA_ANNOTATION]: encoded, [SIGNATURE_ANNOTATION]: signature } = annotations;
  if (typeof encoded !== 'string' || typeof signature !== 'string') return undefined;
  const initdata = decodeInitdata(encoded);
  const configuration = configurationIn(initdata);
  if (configuration.role === 'runtime') return undefined;
  const subject = identityOf(configuration, configuration.front.name, initdataDigest(initdata));
  return { subject, signature, path: ['spec', 'template', 'metadata', 'annotations', SIGNATURE_ANNOTATION] };
}

function identityOf(configuration: Configuration, name: string, identity: string): Subject {
  const { platform } = workloadOf(configuration);
  return { kind: 'identity', configuration, claims: { role: configuration.role, name, platform, identity } };
}
