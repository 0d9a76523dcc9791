import { agentSpecSchema, definitionDigest, definitionOf, type Agent, type Definition } from '../../crds/agent.ts';
import { annotations, labels } from '../../crds/annotations.ts';
import { digestOf } from '../../crds/digest.ts';
import { fieldName, parseInput } from '../../crds/parse-input.ts';
import { agentIdOf, offerOf } from '../../gateway/api/ids.ts';
import { checked, userViewOf, type UserObject, type UserView } from './user-object.ts';

export type RawAgent = UserObject<Agent['spec']>;

interface Judged {
  id: string;
  private: boolean;
  /** Of the definition; for a private agent's mirror, of its trigger. Absent with a `problem`. */
  digest: string | undefined;
  offer: string | undefined;
  problem: string | undefined;
}

/** The definition itself is not kept: it may be a megabyte, and is needed only to offer it. */
export interface AgentView extends UserView {
  holderKey: string;
  definition: Judged;
  paused: boolean;
  runRequest: string | undefined;
  cancelRequest: string | undefined;
}

export const agentGroupOf = (holderKey: string, id: string) => `${holderKey}/${id}`;

export function agentView(raw: RawAgent, previous: AgentView | undefined): AgentView {
  const { metadata, spec } = raw;
  const privateId = metadata.labels?.[labels.privateAgent];
  const unchanged =
    previous && previous.generation === metadata.generation && !previous.definition.private && !privateId;
  const token = (name: string) => metadata.annotations?.[name]?.slice(0, 128).toWellFormed() || undefined;
  return {
    ...userViewOf(raw),
    holderKey: `${metadata.namespace}/${spec.holder}`,
    definition: unchanged ? previous.definition : judge(raw, privateId),
    paused: spec.paused || metadata.annotations?.[annotations.paused] === 'true',
    runRequest: token(annotations.runRequestedAt),
    cancelRequest: token(annotations.cancelRequestedAt),
  };
}

export function definitionIn({ metadata, spec }: RawAgent): Definition {
  const parsed = parseInput(agentSpecSchema, spec, (path) => ({ field: fieldName(['spec', ...path]) }));
  return definitionOf({ metadata, spec: parsed });
}

function judge(raw: RawAgent, privateId: string | undefined): Judged {
  const { metadata, spec } = raw;
  if (privateId)
    return { id: privateId, private: true, digest: digestOf(spec.trigger ?? {}), offer: undefined, problem: undefined };
  const { value: digest, problem } = checked(() => definitionDigest(definitionIn(raw)));
  const offer = digest && offerOf(digest, spec.signature);
  return { id: agentIdOf(spec.name ?? metadata.name), private: false, digest, offer, problem };
}
