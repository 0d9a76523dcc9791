/**
 * Every reason code that reaches a status, an event or a metric, with the sentence shown beside it.
 * Pods report codes only, so no text from inside a pod reaches Kubernetes.
 */
export const reasons = {
  Ready: 'Ready.',
  Unknown: 'The pod reported a code that this operator does not know. Upgrade the operator.',
  InvalidSpec: 'The spec cannot be used.',

  // Harness
  RuntimeClassNotAllowed: 'The runtime class is not among the allowedRuntimeClasses of the chart.',
  SimulatedNotAllowed: 'The simulated platform protects nothing from the host, and the chart does not allow it.',
  Simulated: 'The platform is simulated: nothing is protected from the host.',
  PodsStarting: 'Waiting for pods to start.',
  RollingOut: 'Pods are being replaced, one at a time.',
  UpgradeBlocked: 'The rollout would lose consents or peers.',

  // Holder
  HarnessNotFound: 'The Harness does not exist in this namespace.',
  HarnessFull: 'Every pod of the Harness is full. Raise replicas or holdersPerPod.',
  DuplicateKey: 'An older Holder of this Harness has the same public key.',
  PodUnreachable: 'The operator cannot reach the pod.',
  AwaitingWallet: "Waiting for the holder's consent.",

  // Agent
  HolderNotFound: 'The Holder does not exist in this namespace.',
  Paused: 'Paused.',
  Running: 'A run is in progress.',
  RunCapReached: "Today's runs are spent. The count resets at 00:00 UTC.",
  TokenCapReached: "Today's tokens are spent. The count resets at 00:00 UTC.",
  ClockSkew: "The journal is dated after the pod's clock.",
  Manual: 'The agent has no trigger and runs only when asked.',
  WaitingForChanges: 'Waiting for the feed to report changes.',
} as const satisfies Record<string, string>;

export type Reason = keyof typeof reasons;

/** Codes come from pods that may be newer than the operator. */
export function knownReason(code: string): Reason {
  return Object.hasOwn(reasons, code) ? (code as Reason) : 'Unknown';
}
