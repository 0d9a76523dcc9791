/** What people and the CLI ask of the operator. None of it is part of a spec, so GitOps does not undo it. */
export const annotations = {
  /** Agent or Holder: `"true"` pauses it. */
  paused: 'holdfast.dev/paused',
  /** Agent: each new value asks for one run. Echoed in `status.lastHandledRunRequest`. */
  runRequestedAt: 'holdfast.dev/run-requested-at',
  /** Agent: each new value cancels the active run. Echoed in `status.lastHandledCancelRequest`. */
  cancelRequestedAt: 'holdfast.dev/cancel-requested-at',
  /** Agent: each new value offers the set-aside changes again. Echoed in `status.lastHandledRetryRequest`. */
  retryRequestedAt: 'holdfast.dev/retry-requested-at',
  /** Agent: each new value lifts its holder's pause after a 402. Echoed in `status.lastHandledResumeRequest`. */
  resumeRequestedAt: 'holdfast.dev/resume-requested-at',
  /** Holder: the name of the pod to move to. The operator removes it once the holder is there. */
  moveTo: 'holdfast.dev/move-to',
  /** Holder: its own public key. Deleting a Holder that carries it destroys the folder. */
  purge: 'holdfast.dev/purge',
  /** Harness: the identity in `status.identity`. Rolls out that runtime although the rollout is blocked. */
  forceUpgrade: 'holdfast.dev/force-upgrade',
} as const;

export const labels = {
  /** On a Harness's pods, volume claims, StatefulSet and Service: its name. */
  harness: 'holdfast.dev/harness',
  /** On the mirror of a private agent: its opaque id. */
  privateAgent: 'holdfast.dev/private-agent',
} as const;
