/** What people and the CLI ask of the operator. None of it is part of a spec, so GitOps does not undo it. */
export const annotations = {
  /** Agent or Holder: `"true"` pauses it. */
  paused: 'holdfast.dev/paused',
  /** Agent: each new value asks for one run. Echoed in `status.lastHandledRunRequest`. */
  runRequestedAt: 'holdfast.dev/run-requested-at',
  /** Agent: each new value cancels the active run. Echoed in `status.lastHandledCancelRequest`. */
  cancelRequestedAt: 'holdfast.dev/cancel-requested-at',
  /** Holder: the name of the pod to live on. Ignored while that pod is beyond `replicas`. */
  moveTo: 'holdfast.dev/move-to',
  /** Holder: its own public key. Destroys the folder; `status.state` then says `Purged`. */
  purge: 'holdfast.dev/purge',
  /** Harness: its `metadata.generation`. Rolls out that spec, and no later one, although the rollout is blocked. */
  forceUpgrade: 'holdfast.dev/force-upgrade',
} as const;

export const labels = {
  /** On a Harness's pods, volume claims, StatefulSet and Service: its name. */
  harness: 'holdfast.dev/harness',
  /** On the mirror of a private agent: its opaque id. */
  privateAgent: 'holdfast.dev/private-agent',
} as const;
