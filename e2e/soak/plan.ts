import type { Range } from './dice.ts';
import type { FaultName } from './faults.ts';

/** Injects its faults one after another, each once in a shuffled round. Lanes run side by side. */
export interface Lane {
  faults: FaultName[];
  pauseSeconds: Range;
}

export interface Plan {
  holders: number;
  /** Each lane finishes its first round, however long that takes. */
  minutes: number;
  /** Of each holder's timer, and the least time between two runs of their feed. */
  periodSeconds: number;
  runTimeoutSeconds: number;
  leaseSeconds: number;
  /** Between mails, between chat turns, and between uploads. */
  trafficSeconds: number;
  /** How long a cut, a tool's restart or a full volume lasts. */
  outageSeconds: Range;
  lanes: Lane[];
}

const ofModel: FaultName[] = ['model-garbage', 'model-cut', 'model-402', 'model-429', 'model-503'];
const ofProcesses: FaultName[] = ['worker-kill', 'gocryptfs-kill', 'stray-kill'];
const ofControl: FaultName[] = ['leader-kill', 'silent-watch', 'operator-cut'];
const ofPods: FaultName[] = ['gateway-kill', 'model-link-cut', 'tool-link-cut', 'tool-restart', 'full-volume'];

export const soakPlan: Plan = {
  holders: 20,
  minutes: 30,
  periodSeconds: 120,
  runTimeoutSeconds: 45,
  leaseSeconds: 15,
  trafficSeconds: 30,
  outageSeconds: [5, 60],
  lanes: [
    { faults: [...ofModel, ...ofProcesses, 'model-hang', 'full-folder'], pauseSeconds: [5, 25] },
    { faults: ofControl, pauseSeconds: [20, 80] },
    { faults: ofPods, pauseSeconds: [10, 50] },
    { faults: ['api-restart'], pauseSeconds: [360, 480] },
  ],
};

/** Without the API server's restart, which would disturb the scenarios beside it. The triggers scenario has one. */
export const shortPlan: Plan = {
  holders: 4,
  minutes: 0,
  periodSeconds: 40,
  runTimeoutSeconds: 20,
  leaseSeconds: 5,
  trafficSeconds: 15,
  outageSeconds: [2, 4],
  lanes: [
    { faults: [...ofModel, ...ofProcesses], pauseSeconds: [0, 1] },
    { faults: ['model-hang', 'full-folder'], pauseSeconds: [0, 1] },
    { faults: ofControl, pauseSeconds: [0, 1] },
    { faults: ofPods, pauseSeconds: [0, 1] },
  ],
};

export function without(plan: Plan, names: readonly string[]): Plan {
  const lanes = plan.lanes.map((lane) => ({ ...lane, faults: lane.faults.filter((name) => !names.includes(name)) }));
  return { ...plan, lanes: lanes.filter(({ faults }) => faults.length > 0) };
}
