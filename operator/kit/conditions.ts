import { reasons, type Reason } from '../../crds/reasons.ts';
import type { Condition } from '../../crds/status.ts';

export interface Finding {
  reason: Reason;
  /** Follows the reason's own sentence. Never text from inside a pod. */
  detail?: string;
}

/** `ready` covers every kind of normal waiting too, since kstatus holds a rollout for as long as Ready is not True. */
export interface Verdict extends Finding {
  health: 'ready' | 'progressing' | 'stalled';
}

export const ready = (reason: Reason = 'Ready', detail?: string): Verdict => ({ health: 'ready', reason, detail });
export const progressing = (reason: Reason, detail?: string): Verdict => ({ health: 'progressing', reason, detail });
export const stalled = (reason: Reason, detail?: string): Verdict => ({ health: 'stalled', reason, detail });

/** Further conditions by type: True unless `holds` is false, and left out when undefined. */
export type Findings = Record<string, (Finding & { holds?: boolean }) | undefined>;

export function timeOf(ms: number): string;
export function timeOf(ms: number | undefined): string | undefined;
export function timeOf(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : new Date(ms).toISOString().replace('.000Z', 'Z');
}

export function messageOf({ reason, detail }: Finding): string {
  return (detail ? `${reasons[reason]} ${detail}` : reasons[reason]).slice(0, 1024).toWellFormed();
}

export function conditionsOf(
  verdict: Verdict,
  findings: Findings,
  { previous = [], generation, now }: { previous?: Condition[]; generation: number; now: number },
): Condition[] {
  const all: Findings = {
    Ready: { ...verdict, holds: verdict.health === 'ready' },
    Reconciling: verdict.health === 'progressing' ? verdict : undefined,
    Stalled: verdict.health === 'stalled' ? verdict : undefined,
    ...findings,
  };
  return Object.entries(all).flatMap(([type, finding]) => {
    if (!finding) return [];
    const status = finding.holds === false ? 'False' : 'True';
    const unchanged = previous.find((condition) => condition.type === type && condition.status === status);
    return {
      type,
      status,
      reason: finding.reason,
      message: messageOf(finding),
      observedGeneration: generation,
      lastTransitionTime: unchanged?.lastTransitionTime ?? timeOf(now - (now % 1000)),
    };
  });
}
