/**
 * Every reason code that reaches a status, an event or a metric, with the sentence shown beside it.
 * Pods report codes only, so no text from inside a pod reaches Kubernetes.
 */
export const reasons = {
  Ready: 'Ready.',
  Unknown: 'The pod reported a code that this operator does not know.',
  InvalidSpec: 'The spec cannot be used.',

  // Harnesses
  RuntimeClassNotAllowed: 'The runtime class is not among the allowedRuntimeClasses of the chart.',
  SimulatedNotAllowed: 'The simulated platform protects nothing from the host, and the chart does not allow it.',
  Simulated: 'The platform is simulated: nothing is protected from the host.',
  NameInUse: 'Another object has a name that this Harness needs.',
  ChildRefused: 'The API server refused an object of this Harness.',
  ReconcileFailed: 'The operator met an error and is retrying. Its log has the details.',
  RollingOut: 'Pods are being replaced, one at a time.',
  UpgradeBlocked: 'The rollout would lose consents or peers.',
  ScalingDown: 'Holders are moving off the pods that are to go.',
  ScaleDownBlocked: 'The pods that would remain have no room for every holder.',
  VolumeNotExpandable: 'A volume could not be enlarged.',

  // Pods
  PodsStarting: 'Waiting for a pod to start.',
  PodUnschedulable: 'No node can take the pod or its volume.',
  ImageUnavailable: 'The runtime image cannot be pulled.',
  PodCrashing: 'The container does not start, or keeps exiting.',
  PodUnreachable: 'The operator cannot reach the pod.',
  Starting: 'The gateway is starting.',
  Draining: 'The pod is finishing its runs before it is replaced, and starts no others.',
  OperatorKeyInvalid: "The pod was not given a usable operator's key.",
  VolumeUnusable: 'The volume cannot be mounted.',
  VolumeMissing: 'The pod has no block device.',
  VolumeNotBlank: 'The device holds something other than a Holdfast volume, and was left untouched.',
  VolumeDamaged: "The volume's file system is damaged.",
  VolumeTooNew: 'A newer runtime wrote this volume.',
  VolumeFull: 'The volume has no room left.',
  SealingUnavailable: 'The guest lacks what the sealing driver needs.',
  SandboxUnavailable: 'Workers cannot be sandboxed in this pod.',

  // Attestation, of a pod or of its peers
  Attested: 'The peer proved a pinned identity.',
  NotAttempted: 'The pod has not yet called this peer.',
  Unreachable: 'No connection.',
  HandshakeFailed: 'The other end does not speak this version of RA-TLS.',
  AttestationBusy: 'The other end has too many requests for evidence.',
  CallerRefused: 'The other end does not admit the caller.',
  BindingMismatch: 'The evidence belongs to another connection.',
  EvidenceUnavailable: 'The guest produces no evidence.',
  EvidenceInvalid: 'The evidence does not verify.',
  CollateralUnavailable: "There is no collateral from the CPU's vendor.",
  CollateralExpired: "The collateral from the CPU's vendor has expired.",
  TcbTooOld: 'The firmware is below the required level.',
  GuestNotAllowed: 'The measured guest is not listed in guests.',
  ConfigurationInvalid: 'The initdata cannot be read.',
  ConfigurationMismatch: 'The evidence names other initdata than the pod shows.',
  PlatformMismatch: 'The evidence is from another platform than the one configured.',
  SimulationRefused: 'The other end is simulated, and that is not allowed here.',
  RoleMismatch: 'The other end has the wrong role.',
  IdentityNotPinned: 'No pin covers the identity of the other end.',
  SerialTooOld: "The publisher's serial is below the minimum.",

  // Holders
  HarnessNotFound: 'The Harness does not exist in this namespace.',
  HarnessFull: 'Every pod of the Harness is full. Raise replicas or holdersPerPod.',
  DuplicateKey: 'An older Holder of this Harness has the same public key.',
  Placing: 'The holder is being placed on a pod.',
  Reclaiming: 'The pod is asking its siblings for the consent.',
  AwaitingConsent: 'Waiting for the first consent: the holder runs "holdfast consent".',
  AwaitingWallet: 'No pod has the consent any more: the holder runs "holdfast consent" or "holdfast wallet serve".',
  Consented: 'The holder has consented.',
  Revoked: 'The holder withdrew their consent.',
  ConsentExpired: 'The consent has expired.',
  RolledBack:
    'The volume is older than what the wallet or a sibling knows. Nothing runs until the holder accepts that.',
  RecordDamaged: "The holder's record fails authentication, and was left untouched.",
  RecordTooNew: "A newer runtime wrote the holder's record, which was left untouched.",
  FolderMissing: "The holder's folder is not on the pod's volume.",
  StorageFull: "The holder's folder is at its storage limit, or at its share of a nearly full volume.",
  Moving: 'The folder is being moved to another pod.',
  MoveFailed: 'The last attempt to move failed. The holder is served where they were, and it will be tried again.',
  NoSuchPod: 'holdfast.dev/move-to names no pod that this Harness keeps.',
  NoRoom: 'No pod that the holder could move to has room.',
  Purging: 'The folder is being destroyed.',
  Purged: 'The folder is destroyed. The Holder can be deleted.',

  // Definitions
  HolderNotFound: 'The Holder does not exist in this namespace.',
  Accepted: 'The definition in the spec is in force.',
  Unsigned: 'The definition is not signed, and waits for the holder to approve it.',
  Declined: 'The holder declined this definition.',
  BadSignature: 'The signature does not cover this definition and holder. Sign it again.',
  UntrustedSigner: 'The signer is neither the holder nor a publisher named in their consent.',
  Superseded: 'A definition with a newer signature was accepted. Sign this one again to go back to it.',
  RemovedByHolder: 'The holder removed this agent.',
  NameTaken: 'Another agent of this holder has the same name.',
  InvalidDefinition: 'The runtime cannot read this definition. It may be older than the operator.',
  UnknownTool: 'The definition names a tool that the Harness does not have.',
  TooManyAgents: 'The holder has as many agents as the runtime allows.',

  // What an agent is doing
  Scheduled: 'Waiting for the next due time.',
  Debouncing: 'Changes are waiting for the debounce or the minimum interval to pass.',
  Due: 'A run is due and about to be admitted.',
  Queued: 'The run waits for a worker.',
  Running: 'A run is in progress.',
  Manual: 'The agent has no trigger and runs only when asked.',
  WaitingForChanges: 'Waiting for the feed to report changes.',
  Paused: 'Paused from the cluster.',
  HolderPaused: 'Its Holder is paused.',
  PausedByHolder: 'Paused by its holder.',
  PaymentRequired: "The model answered 402, so all of this holder's agents wait until the holder resumes them.",
  LedgerFull: "Too much of the holder's ledger waits for a sink. Runs go on once it has been shipped.",
  RunCapReached: "Today's runs are spent. The count resets at 00:00 UTC.",
  TokenCapReached: "Today's tokens are spent. The count resets at 00:00 UTC.",
  ClockSkew: 'The journal is dated after the present time.',
  PeerUnavailable: 'The model or a tool is down, or was refused.',
  NeedsHolder: 'A tool needs something from the holder, who has an ask.',
  Connecting: 'The feed has not answered yet.',
  FeedDenied: "Policy does not allow the feed's call.",
  FeedFull: 'Polling waits until a run has consumed the buffered changes.',
  FeedFailing: 'The feed answers with errors or malformed replies.',
  FeedUnsupported: 'The tool has no such feed.',
  RequestNotAllowed: 'A run was requested, but the signed definition does not set runOnRequest.',

  // Why a run ended
  ModelError: 'The model failed.',
  WorkerExited: 'The worker died during the run.',
  WorkerFailedToStart: 'The worker did not start.',
  PodRestarted: 'The pod restarted during the run.',
  RecordUnwritable: "The holder's record could not be written.",
  ConsentEnded: 'The consent ended during the run.',
  DefinitionRemoved: 'The agent was removed during the run.',
} as const satisfies Record<string, string>;

export type Reason = keyof typeof reasons;

/** Codes come from pods that may be newer than the operator. */
export function knownReason(code: string): Reason {
  return Object.hasOwn(reasons, code) ? (code as Reason) : 'Unknown';
}
