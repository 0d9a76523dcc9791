import type { RunRecord, Schedule } from '../../crds/decide.ts';
import { scheduleOf } from '../../crds/schedule.ts';
import { agentIdOf } from '../api/ids.ts';
import type { AgentState } from '../api/state.ts';
import type { AgentJournal, DayCounts, JournalState, Revision } from '../journal/state.ts';
import { unknownAgent } from './definitions.ts';
import type { Terms } from './terms.ts';

export interface AgentInForce {
  key: string;
  agent: AgentJournal;
  revision: Revision;
}

/** Reads a holder's agents out of the journal, in the form that `decide` takes. */
export class Roster {
  /** By the id that the cluster uses. The operator sets them again after a restart. */
  readonly pausedByCluster = new Set<string>();
  /** A run could make no tool call now, and would use up its changes for nothing. */
  ledgerFull = false;
  readonly #state: JournalState;
  readonly #terms: Terms;
  readonly #timings = new WeakMap<Revision, Schedule>();

  constructor(state: JournalState, terms: Terms) {
    this.#state = state;
    this.#terms = terms;
  }

  get(key: string): AgentInForce | undefined {
    const agent = this.#state.agents[key];
    const revision = this.#terms.inForce(agent);
    return agent && revision && { key, agent, revision };
  }

  all(): AgentInForce[] {
    return Object.keys(this.#state.agents).flatMap((key) => this.get(key) ?? []);
  }

  named(name: string): AgentInForce {
    const found = this.get(agentIdOf(name));
    if (!found) throw unknownAgent(name);
    return found;
  }

  /** A private agent does not answer to the digest of its name, which the cluster could guess. */
  knownAs(id: string): AgentInForce | undefined {
    const declared = this.get(id);
    if (declared && !declared.revision.privateId) return declared;
    return this.all().find(({ revision }) => revision.privateId === id);
  }

  scheduleOf({ agent, revision }: AgentInForce): Schedule {
    const timing = this.#timings.get(revision) ?? scheduleOf(revision.definition, 0, 0);
    this.#timings.set(revision, timing);
    return { ...timing, since: agent.since, runsPerDay: this.#terms.runsPerDay(revision.definition) };
  }

  recordOf(found: AgentInForce): RunRecord {
    const { agent } = found;
    const day = Math.max(agent.counts.day, this.#state.counts.day);
    const [first, last] = [agent.waiting[0], agent.waiting.at(-1)];
    return {
      paused: this.pausesOf(found).length > 0,
      active: agent.run !== undefined,
      lastDue: agent.lastDue,
      lastStartedAt: agent.lastStartedAt,
      day,
      runsToday: on(day, agent.counts).runs,
      tokensSpent: this.tokensSpent(day, found),
      changes: first && last && { seq: agent.seq, firstAt: first.at, lastAt: last.at },
      request: agent.requested || agent.passes.length > 0 ? { seq: agent.seq } : undefined,
    };
  }

  pausesOf({ key, agent, revision }: AgentInForce): AgentState['pausedBy'] {
    const pauses = this.clusterPausesOf(revision.privateId ?? key);
    if (agent.paused) pauses.push('holder');
    if (this.#state.paymentRequired) pauses.push('payment');
    if (this.ledgerFull) pauses.push('ledger');
    return pauses;
  }

  clusterPausesOf(id: string): AgentState['pausedBy'] {
    const pauses: AgentState['pausedBy'] = this.pausedByCluster.has(id) ? ['cluster'] : [];
    if (this.#terms.placement.paused) pauses.push('clusterHolder');
    return pauses;
  }

  /** Without an agent, asks about the holder's cap alone. */
  tokensSpent(day: number, found?: AgentInForce): boolean {
    if (on(day, this.#state.counts).tokens >= this.#terms.holderTokensPerDay) return true;
    const cap = found?.revision.definition.limits.tokensPerDay;
    return found !== undefined && cap !== undefined && on(day, found.agent.counts).tokens >= cap;
  }
}

/** Counts from a later day still bind: the clock went back. */
export function on(day: number, counts: DayCounts): DayCounts {
  return counts.day >= day ? counts : { day, runs: 0, tokens: 0 };
}
