import { labels } from '../../crds/annotations.ts';
import type { Trigger } from '../../crds/decide.ts';
import { digestOf } from '../../crds/digest.ts';
import type { AgentState } from '../../gateway/api/state.ts';
import { triggerFieldsOf } from '../../crds/trigger-text.ts';
import type { AgentView, RawAgent } from '../cache/agent-view.ts';
import type { HolderView } from '../cache/holder-view.ts';
import { ignoring } from '../kit/api-client.ts';
import { keyOf } from '../kit/resource.ts';
import { privateAgentName } from '../names.ts';
import { ownedBy, resources } from '../resources.ts';
import type { World } from '../world.ts';

/** Shows each private agent as an Agent with an opaque name and nothing but its trigger. */
export async function mirrorPrivateAgents(holder: HolderView, states: AgentState[], world: World): Promise<void> {
  const mirrors = new Map<string, AgentView>();
  for (const agent of world.caches.agents.group(keyOf(holder))) {
    if (agent.definition.private && agent.name === privateAgentName(agent.definition.id))
      mirrors.set(agent.definition.id, agent);
  }
  for (const { id, private: isPrivate, schedule } of states) {
    if (!isPrivate || !schedule) continue;
    await writeMirror(holder, id, schedule.trigger, mirrors.get(id), world);
    mirrors.delete(id);
  }
  for (const stale of mirrors.values()) await world.kit.api.delete(resources.agents, stale);
}

async function writeMirror(
  holder: HolderView,
  id: string,
  trigger: Trigger,
  mirror: AgentView | undefined,
  world: World,
): Promise<void> {
  const { api } = world.kit;
  const fields = triggerFieldsOf(trigger);
  if (!mirror) {
    const metadata = {
      name: privateAgentName(id),
      labels: { [labels.privateAgent]: id },
      ownerReferences: ownedBy(resources.holders, holder),
    };
    await api
      .create(resources.agents, holder.namespace, { metadata, spec: { holder: holder.name, trigger: fields } })
      .catch(ignoring(409));
  } else if (mirror.definition.digest !== digestOf(fields ?? {})) {
    const patch = {
      spec: { trigger: fields ? { every: null, at: null, timeZone: null, feed: null, ...fields } : null },
    };
    world.caches.agents.remember(await api.merge<RawAgent>(resources.agents, mirror, patch));
  }
}
