import type { Changes, Cursor } from '../../gateway/api/control.ts';
import type { AgentState, HolderState, PodState } from '../../gateway/api/state.ts';

export interface MirrorListener {
  /** Either side is absent when the holder, or the agent, appeared or went. */
  holderChanged(publicKey: string, change: { before?: HolderState; after?: HolderState }): void;
  agentChanged(agent: AgentState, change: { before?: AgentState; after?: AgentState }): void;
}

/** The state of one pod, as of `cursor`. */
export class PodMirror {
  cursor: Cursor | undefined;
  pod: PodState | undefined;
  readonly holders = new Map<string, HolderState>();
  readonly #agents = new Map<string, Map<string, AgentState>>();

  agent(publicKey: string, id: string): AgentState | undefined {
    return this.#agents.get(publicKey)?.get(id);
  }

  agentsOf(publicKey: string): AgentState[] {
    return [...(this.#agents.get(publicKey)?.values() ?? [])];
  }

  apply(changes: Changes, listener: MirrorListener): void {
    this.cursor = changes.cursor;
    this.pod = changes.pod;
    if (changes.reset) {
      this.holders.clear();
      this.#agents.clear();
    }
    for (const { holder, agent } of changes.gone) {
      for (const before of agent ? [this.agent(holder, agent)] : this.agentsOf(holder)) {
        if (before && this.#agents.get(holder)?.delete(before.id)) listener.agentChanged(before, { before });
      }
      if (agent) continue;
      const before = this.holders.get(holder);
      this.holders.delete(holder);
      this.#agents.delete(holder);
      listener.holderChanged(holder, { before });
    }
    for (const after of changes.holders) {
      const before = this.holders.get(after.holder);
      this.holders.set(after.holder, after);
      listener.holderChanged(after.holder, { before, after });
    }
    for (const after of changes.agents) {
      const agents = this.#agents.get(after.holder) ?? new Map<string, AgentState>();
      const before = agents.get(after.id);
      this.#agents.set(after.holder, agents.set(after.id, after));
      listener.agentChanged(after, { before, after });
    }
  }
}
