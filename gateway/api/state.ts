// What a pod tells the cluster. Codes, counts, digests and times only: no field here may carry a holder's text.
import * as z from 'zod';
import { runRecordSchema, scheduleSchema, slotSchema } from '../../crds/decide.ts';
import { agentIdSchema, countSchema, digestSchema, ledgerHeadSchema, publicKeySchema, timeSchema } from './ids.ts';

/** Why a pod serves no holder. Attestation adds its own codes. */
export const podReasons = [
  'Starting',
  'Draining',
  'OperatorKeyInvalid',
  'VolumeUnusable',
  'SandboxUnavailable',
] as const;

export const holderPhases = [
  /** No folder yet: the holder has never consented here. */
  'AwaitingConsent',
  /** There is a folder, and no live copy of a valid consent. */
  'AwaitingWallet',
  'Revoked',
  'ConsentExpired',
  'Consented',
  'RolledBack',
  'RecordDamaged',
  'RecordTooNew',
  /** A sibling holds a consent for a folder that is not on this volume. */
  'FolderMissing',
  'Moving',
  /** The folder now lies on another pod, and this one holds its tombstone. */
  'Moved',
] as const;
export type HolderPhase = (typeof holderPhases)[number];

export const definitionRefusals = [
  /** Waits for the holder, who has an ask. */
  'Unsigned',
  'Declined',
  /** Not a signature, or one over other content or for another holder. */
  'BadSignature',
  'UntrustedSigner',
  'Superseded',
  'RemovedByHolder',
  'NameTaken',
  'InvalidDefinition',
  'UnknownTool',
  'TooManyAgents',
] as const;
export type DefinitionRefusal = (typeof definitionRefusals)[number];

export const runOutcomes = ['Succeeded', 'Failed', 'TimedOut', 'Cancelled', 'Lost'] as const;
export type RunOutcome = (typeof runOutcomes)[number];

export const runReasons = [
  'ModelError',
  'PaymentRequired',
  'RunCapReached',
  'TokenCapReached',
  'WorkerExited',
  'WorkerFailedToStart',
  'StorageFull',
  'RecordUnwritable',
  'PodRestarted',
  'ConsentEnded',
  'DefinitionRemoved',
  'Paused',
] as const;
export type RunReason = (typeof runReasons)[number];

export const feedStates = [
  'Connecting',
  'Polling',
  'FeedFull',
  'FeedFailing',
  'FeedDenied',
  'NeedsHolder',
  'FeedUnsupported',
  'PeerUnavailable',
] as const;
export type FeedState = (typeof feedStates)[number];

const runFields = {
  id: z.string().max(64),
  slot: slotSchema,
  admittedAt: timeSchema,
  startedAt: timeSchema.optional(),
};

const activeRunSchema = z.object({ ...runFields, phase: z.enum(['Queued', 'PeerUnavailable', 'Running']) });
export type ActiveRun = z.infer<typeof activeRunSchema>;

export const endedRunSchema = z.object({
  ...runFields,
  endedAt: timeSchema,
  outcome: z.enum(runOutcomes),
  reason: z.enum(runReasons).optional(),
  tokens: countSchema,
});
export type EndedRun = z.infer<typeof endedRunSchema>;

export const agentStateSchema = z.object({
  holder: publicKeySchema,
  id: agentIdSchema,
  private: z.boolean(),
  /** `offerOf` the last offer that was judged. While it differs from the Agent's, offer again. */
  offer: z.string().max(20).optional(),
  /** Why that offer was not accepted. An earlier revision may still be in force. */
  refusal: z.enum(definitionRefusals).optional(),
  acceptedDigest: digestSchema.optional(),
  /** Present while a definition is in force. */
  schedule: scheduleSchema.optional(),
  /** With `schedule`, the input of `decide`. It already reflects every pause and cap. */
  record: runRecordSchema,
  /** `cluster` is this agent's own pause; `clusterHolder` is the Holder's; `ledger` is a wait for the sink. */
  pausedBy: z.array(z.enum(['cluster', 'clusterHolder', 'holder', 'payment', 'ledger'])),
  feed: z.enum(feedStates).optional(),
  waitingChanges: countSchema,
  setAsideChanges: countSchema,
  /** Since the agent was first accepted. Each timer slot is either admitted or skipped. */
  admittedSlots: countSchema,
  skippedSlots: countSchema,
  /** On `record.day`. */
  tokensToday: countSchema,
  /** The last `requestRun` token that was handled, whether or not the definition allowed it. */
  requestToken: z.string().max(128).optional(),
  activeRun: activeRunSchema.optional(),
  /** The last ten, newest first. */
  runs: z.array(endedRunSchema),
});
export type AgentState = z.infer<typeof agentStateSchema>;

export const holderLimitsSchema = z.object({
  runsPerDay: countSchema.optional(),
  tokensPerDay: countSchema.optional(),
  storageBytes: countSchema.optional(),
});
export type HolderLimits = z.infer<typeof holderLimitsSchema>;

/** Reported for each placed holder. A restarted pod has none until the operator places them again. */
export const holderStateSchema = z.object({
  holder: publicKeySchema,
  phase: z.enum(holderPhases),
  /** As last placed. */
  paused: z.boolean(),
  limits: holderLimitsSchema,
  consentExpiresAt: timeSchema.optional(),
  /** The sibling that holds a copy of the consent, and its boot: the copy died if that pod has restarted since. */
  copy: z.object({ pod: z.string().max(253), boot: z.string().max(64) }).optional(),
  /** Some listed sibling has yet to say whether it holds a copy. */
  reclaiming: z.boolean(),
  /** The pod that the folder is going to, while `Moving`. */
  movingTo: z.string().max(253).optional(),
  /** The last move failed and the holder is served here again. */
  moveFailed: z.boolean().optional(),
  folderLocked: z.boolean(),
  workers: countSchema,
  storageFull: z.boolean(),
  day: countSchema,
  tokensToday: countSchema,
  openAsks: countSchema,
  /** Only grows. The notice webhook fires when it does. */
  asksRaised: countSchema,
  ledger: z.object({ head: ledgerHeadSchema, shipped: countSchema }).optional(),
});
export type HolderState = z.infer<typeof holderStateSchema>;

export const peerStateSchema = z.object({
  role: z.enum(['model', 'tool']),
  name: z.string().max(253),
  reachable: z.boolean(),
  /** `Attested`, `NotAttempted` before the first connection, or the code of the refusal. */
  verdict: z.string().max(64),
  identity: digestSchema.optional(),
  /** Responses since boot by status class, such as `2xx`. */
  responses: z.record(z.string(), countSchema),
});
export type PeerState = z.infer<typeof peerStateSchema>;

export const podStateSchema = z.object({
  /** Random for each start of the gateway. */
  boot: z.string().max(64),
  identity: digestSchema,
  draining: z.boolean(),
  collateralExpiresAt: timeSchema.optional(),
  workers: countSchema,
  running: countSchema,
  queued: countSchema,
  /** Consents held for siblings. */
  copies: countSchema,
  disk: z.object({ usedBytes: countSchema, totalBytes: countSchema }),
  peers: z.array(peerStateSchema),
  /** Since boot. */
  counters: z.object({
    runs: z.record(z.string(), countSchema),
    skippedSlots: z.record(z.string(), countSchema),
    verdicts: z.record(z.string(), countSchema),
    workerStarts: z.record(z.string(), countSchema),
    tokens: countSchema,
    queueWait: z.object({ count: countSchema, sumSeconds: z.number() }),
  }),
});
export type PodState = z.infer<typeof podStateSchema>;
