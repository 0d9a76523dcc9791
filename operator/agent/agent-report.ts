import { decide, nextRunTime, utcDay } from '../../crds/decide.ts';
import { DAY } from '../../crds/duration.ts';
import type { Reason } from '../../crds/reasons.ts';
import type { AgentStatus, RunStatus } from '../../crds/status.ts';
import type { ActiveRun, AgentState, EndedRun } from '../../gateway/api/state.ts';
import type { AgentView } from '../cache/agent-view.ts';
import { phaseVerdict, standingOf } from '../holder/standing.ts';
import { progressing, ready, stalled, timeOf, type Finding, type Verdict } from '../kit/conditions.ts';
import type { Report } from '../kit/status-writer.ts';
import type { World } from '../world.ts';
import { namesakeOf } from './agent-reconciler.ts';
import { triggerText } from '../../crds/trigger-text.ts';

/** These wait for the holder. Every other refusal needs a change in Git. */
const HOLDERS_CHOICE = new Set<AgentState['refusal']>(['Unsigned', 'Declined', 'RemovedByHolder']);

const PAUSES = {
  cluster: 'Paused',
  clusterHolder: 'HolderPaused',
  holder: 'PausedByHolder',
  payment: 'PaymentRequired',
  ledger: 'LedgerFull',
} as const;

export function agentReport(
  agent: AgentView,
  previous: Partial<AgentStatus>,
  now: number,
  world: World,
): Report<AgentStatus> | undefined {
  const { definition } = agent;
  const invalid = definition.problem === undefined ? undefined : stalled('InvalidSpec', definition.problem);
  const desiredDigest = definition.private ? undefined : definition.digest;
  // While no pod reports the agent, its history stays and its prospects go.
  const unserved = (verdict: Verdict, inherited = false): Report<AgentStatus> => ({
    verdict: invalid ?? verdict,
    inherited: inherited && !invalid,
    findings: { Paused: agent.paused ? { reason: 'Paused' } : undefined },
    fields: { ...previous, desiredDigest, nextRunTime: undefined, activeRun: undefined },
  });

  const holder = world.caches.holders.get(agent.holderKey);
  if (!holder) return unserved(progressing('HolderNotFound'));
  const namesake = namesakeOf(agent, world);
  if (namesake !== agent) return unserved(stalled('NameTaken', `It belongs to the Agent ${namesake?.name}.`));
  const { link, state: holderState, obstacle } = standingOf(holder, world);
  if (!link) return obstacle && unserved(obstacle, true);
  if (holderState.phase !== 'Consented') return unserved(phaseVerdict(holderState), true);

  const state = link.mirror.agent(holder.publicKey, definition.id);
  // The offer is on its way, and its verdict is worth the one write.
  if (definition.offer && definition.offer !== state?.offer) return undefined;
  if (!state) return unserved(ready('RemovedByHolder'));

  const refusal = state.refusal && (HOLDERS_CHOICE.has(state.refusal) ? ready(state.refusal) : stalled(state.refusal));
  const rejection = invalid ?? refusal;
  const { schedule, record } = state;
  const activity = activityOf(state, link.mirror.pod?.draining ?? false, now);
  const next = schedule && nextRunTime(schedule, record, now);
  const today = record.day === utcDay(now);
  const pause = state.pausedBy[0] && PAUSES[state.pausedBy[0]];
  const only = (...codes: Reason[]): Finding | undefined =>
    activity && codes.includes(activity) ? { reason: activity } : undefined;

  return {
    verdict: rejection ?? (activity === 'FeedUnsupported' ? stalled(activity) : ready()),
    state: rejection ? undefined : activity,
    findings: {
      Accepted: rejection ? { ...rejection, holds: false } : { reason: 'Accepted', holds: true },
      Paused: pause && { reason: pause },
      Capped: only('RunCapReached', 'TokenCapReached'),
      Waiting: only('ClockSkew', 'NeedsHolder', 'PeerUnavailable'),
    },
    fields: {
      desiredDigest,
      acceptedDigest: state.acceptedDigest,
      trigger: schedule && triggerText(schedule.trigger),
      schedule: schedule && {
        since: timeOf(schedule.since),
        debounceSeconds: schedule.debounceMs / 1000,
        minIntervalSeconds: schedule.minIntervalMs / 1000,
        runsPerDay: schedule.runsPerDay,
      },
      // A run that is due already has no time: "now" would be a new status at every pass.
      nextRunTime: next !== undefined && next > now ? timeOf(next) : undefined,
      runsToday: today ? record.runsToday : 0,
      tokensToday: today ? state.tokensToday : 0,
      admittedSlots: state.admittedSlots,
      skippedSlots: state.skippedSlots,
      waitingChanges: state.waitingChanges || undefined,
      setAsideChanges: state.setAsideChanges || undefined,
      activeRun: state.activeRun && runStatusOf(state.activeRun),
      lastRuns: state.runs.length > 0 ? state.runs.slice(0, 10).map(runStatusOf) : undefined,
      lastHandledRunRequest: state.requestToken,
      lastHandledCancelRequest: previous.lastHandledCancelRequest,
    },
    validUntil: today && record.runsToday > 0 ? (record.day + 1) * DAY : undefined,
  };
}

/** The answer to "why is this not running?". */
function activityOf(
  { schedule, record, activeRun, pausedBy, feed }: AgentState,
  draining: boolean,
  now: number,
): Reason | undefined {
  if (activeRun) return activeRun.phase;
  if (!schedule) return undefined;
  const decision = decide(schedule, record, now);
  if (decision.kind === 'run') return draining ? 'Draining' : 'Due';
  if (decision.kind === 'wait') return record.changes ? 'Debouncing' : 'Scheduled';
  if (decision.reason === 'Paused') return PAUSES[pausedBy[0] ?? 'cluster'];
  if (decision.reason === 'WaitingForChanges' && feed && feed !== 'Polling') return feed;
  return decision.reason;
}

function runStatusOf({
  id,
  slot,
  admittedAt,
  startedAt,
  endedAt,
  outcome,
  reason,
  tokens,
}: Omit<ActiveRun, 'phase'> & Partial<EndedRun>): RunStatus {
  return {
    id,
    cause: slot.kind,
    dueAt: slot.kind === 'timer' ? timeOf(slot.due) : undefined,
    admittedAt: timeOf(admittedAt),
    startedAt: timeOf(startedAt),
    endedAt: timeOf(endedAt),
    outcome,
    reason,
    tokens,
  };
}
