import { decide, type Slot } from '../../crds/decide.ts';
import type { AgentStatus } from '../../crds/status.ts';
import type { AgentState } from '../../gateway/api/state.ts';
import { agentGroupOf, definitionIn, type AgentView, type RawAgent } from '../cache/agent-view.ts';
import { oldest } from '../cache/user-object.ts';
import { isCurrent, standingOf } from '../holder/standing.ts';
import { statusOf } from '../kit/status-writer.ts';
import type { Outcome } from '../kit/work-queue.ts';
import type { PodLink } from '../pods/pod-link.ts';
import { resources } from '../resources.ts';
import type { World } from '../world.ts';

/** The Agent that holds this name for its holder. */
export function namesakeOf(agent: AgentView, world: World): AgentView | undefined {
  return oldest(world.caches.agents.group(agentGroupOf(agent.holderKey, agent.definition.id)));
}

/** This is the path from a due time to a dispatch. It reads memory only, and leaves status to the writer. */
export class AgentReconciler {
  /** The last cancel request handled for each key. Status has it too, a moment later. */
  readonly cancelled = new Map<string, string>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  async reconcile(key: string): Promise<Outcome> {
    const world = this.#world;
    const agent = world.caches.agents.get(key);
    if (!agent || agent.deleting) return void this.cancelled.delete(key);
    const holder = world.caches.holders.get(agent.holderKey);
    if (!holder || namesakeOf(agent, world) !== agent) return;
    const { link, state: holderState } = standingOf(holder, world);
    if (holderState?.phase !== 'Consented' || !link || !isCurrent(holderState, holder)) return;

    const target = { holder: holder.publicKey, agent: agent.definition.id };
    const current = () => link.mirror.agent(target.holder, target.agent);
    const { offer } = agent.definition;
    if (offer && offer !== current()?.offer) await link.offering(() => this.#offer(agent, target.holder, link));
    const state = current();
    if (!state?.schedule) return;

    if (state.pausedBy.includes('cluster') !== agent.paused) {
      await link.order({ type: 'pauseAgent', ...target, paused: agent.paused });
      return 'retry';
    }
    if (agent.cancelRequest && agent.cancelRequest !== this.cancelled.get(key))
      await this.#cancel(key, agent, state, link);
    if (agent.runRequest && agent.runRequest !== state.requestToken) {
      const { refusal } = await link.send({ type: 'requestRun', ...target, token: agent.runRequest });
      if (refusal === 'RequestNotAllowed') world.events.record(resources.agents, agent, 'Warning', { reason: refusal });
      return 'retry';
    }

    if (link.mirror.pod?.draining || holderState.movingTo) return;
    const decision = decide(state.schedule, state.record, Date.now());
    if (decision.kind === 'run') return this.#dispatch(target, decision.slot, link);
    return decision.until === undefined ? undefined : { at: decision.until };
  }

  async #dispatch(target: { holder: string; agent: string }, slot: Slot, link: PodLink): Promise<Outcome> {
    // Before any status write: the gateway drops a repeated slot, so a crash or a second leader costs nothing.
    const { refusal, at } = await link.send({ type: 'startRun', holder: target.holder, agent: target.agent, slot });
    this.#world.metrics.dispatched(slot, refusal, at);
    // Most often the pod's clock is a few milliseconds behind ours.
    return refusal && 'retry';
  }

  async #offer(agent: AgentView, holder: string, link: PodLink): Promise<void> {
    const raw = await this.#world.kit.api.get<RawAgent>(resources.agents, agent);
    // If it changed meanwhile, the watch brings it back.
    if (raw?.metadata.uid !== agent.uid || raw.metadata.generation !== agent.generation) return;
    await link.order({ type: 'offerAgent', holder, definition: definitionIn(raw), signature: raw.spec.signature });
  }

  async #cancel(key: string, agent: AgentView, { holder, id, activeRun }: AgentState, link: PodLink): Promise<void> {
    const { lastHandledCancelRequest, conditions } = statusOf<AgentStatus>(agent);
    // An Agent that was restored without its status brings along a request that is long past.
    if (activeRun && conditions && lastHandledCancelRequest !== agent.cancelRequest) {
      await link.order({ type: 'cancelRun', holder, agent: id, run: activeRun.id });
    }
    this.cancelled.set(key, agent.cancelRequest ?? '');
  }
}
