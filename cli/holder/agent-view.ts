import { decide, nextRunTime, utcDay } from '../../crds/decide.ts';
import { triggerText } from '../../crds/trigger-text.ts';
import type { HolderAgent, Overview } from '../../gateway/api/holder.ts';
import type { EndedRun } from '../../gateway/api/state.ts';
import { Refusal } from '../failure.ts';
import { pathOf, type StoredAgent } from '../kube/resources.ts';
import { clusterAt } from './route.ts';
import type { Session } from './session.ts';

export interface AgentView {
  name: string;
  private: boolean;
  /** A reason code. */
  state: string;
  trigger: string;
  nextRunAt: number | undefined;
  runsToday: number;
  runsPerDay: number | undefined;
  tokensToday: number;
  waitingChanges: number;
  setAsideChanges: number;
  pausedBy: HolderAgent['pausedBy'];
  activeRun: HolderAgent['activeRun'];
  lastRun: EndedRun | undefined;
}

export function agentView(agent: HolderAgent, now: number): AgentView {
  const { name, schedule, record, waitingChanges, setAsideChanges, pausedBy, activeRun } = agent;
  const today = record.day === utcDay(now);
  return {
    name,
    private: agent.private,
    state: stateOf(agent, now),
    trigger: schedule ? triggerText(schedule.trigger) : 'none',
    nextRunAt: schedule && nextRunTime(schedule, record, now),
    runsToday: today ? record.runsToday : 0,
    runsPerDay: schedule?.runsPerDay,
    tokensToday: today ? agent.tokensToday : 0,
    waitingChanges,
    setAsideChanges,
    pausedBy,
    activeRun,
    lastRun: agent.runs[0],
  };
}

function stateOf({ schedule, record, refusal, activeRun, pausedBy, feed }: HolderAgent, now: number): string {
  if (activeRun) return activeRun.phase;
  if (!schedule) return refusal ?? 'Unsigned';
  if (pausedBy.includes('payment')) return 'PaymentRequired';
  const decision = decide(schedule, record, now);
  if (decision.kind !== 'blocked') return 'Scheduled';
  return decision.reason === 'WaitingForChanges' && feed && feed !== 'Polling' ? feed : decision.reason;
}

/** By the agent's own name or, for a holder with cluster access, by the name of its Agent. */
export async function lookUpAgent(
  session: Session,
  { agents }: Overview,
  name: string,
): Promise<HolderAgent | undefined> {
  const named = (wanted?: string) => agents.find((agent) => agent.name.normalize() === wanted?.normalize());
  return agents.find((each) => each.name === name) ?? named(name) ?? named(await declaredName(session, name));
}

export async function findAgent(session: Session, overview: Overview, name: string): Promise<HolderAgent> {
  const agent = await lookUpAgent(session, overview, name);
  if (!agent) throw noSuchAgent(overview, name);
  return agent;
}

export function noSuchAgent({ agents, asks }: Overview, name: string): Refusal {
  const known = agents.map((each) => `"${each.name}"`).join(', ');
  const waiting = asks.some(({ subject }) => subject.kind === 'definition')
    ? ' See "holdfast asks" for those that await your approval.'
    : '';
  return new Refusal(
    `You have no agent named "${name}". ${known ? `Yours are ${known}.` : 'You have none yet.'}${waiting}`,
  );
}

async function declaredName({ destination }: Session, objectName: string): Promise<string | undefined> {
  const cluster = await clusterAt(destination);
  // Listed, not asked for by name: it may be a private agent's, mistyped, and must not reach the API server.
  const agents = await cluster?.list<StoredAgent>(pathOf(cluster, 'agents'));
  const declared = agents?.find(({ metadata }) => metadata.name === objectName);
  return declared?.spec.name;
}
