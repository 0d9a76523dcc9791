import * as z from 'zod';

// Reasons are bounded strings here, not an enumeration, so that a release can add one without a CRD change.
const reason = z.string().max(64);
const time = z.string().max(40);
const digest = z.string().max(64);
const count = z.int().min(0);
const objectName = z.string().max(253);

export const conditionSchema = z.object({
  type: z.string().max(64),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: reason.describe('A code listed in the troubleshooting guide.'),
  message: z.string().max(1024),
  observedGeneration: z.int(),
  lastTransitionTime: time.describe('When `status` last changed.'),
});

const common = {
  observedGeneration: z.int().default(-1).describe('The generation of the spec that this status describes.'),
  conditions: z
    .array(conditionSchema)
    .max(16)
    .optional()
    .describe('`Ready`, `Reconciling` and `Stalled` follow kstatus; the others describe normal operation.'),
  state: reason.optional().describe('The one reason code that best says what the object is doing or waiting for.'),
};

const peerStatusSchema = z.object({
  name: z.string().max(64),
  reachable: z.boolean(),
  attestation: reason.describe('`Attested`, `NotAttempted`, or why the peer was refused.'),
});

const podStatusSchema = z.object({
  name: objectName,
  state: reason,
  identity: digest.optional().describe('As the pod proved it to the operator.'),
  holders: count.describe('Holders placed on this pod.'),
  peers: z.array(peerStatusSchema).max(65).optional(),
});

export const harnessStatusSchema = z.object({
  ...common,
  platform: z.string().max(16).optional().describe('`simulated` protects nothing from the host.'),
  identity: digest.optional().describe('The identity of `spec.runtime`. Informative only: wallets verify evidence.'),
  replicas: count.optional(),
  readyReplicas: count.optional(),
  updatedReplicas: count.optional().describe('Pods that run the current spec.'),
  selector: z.string().max(256).optional().describe('Selects the pods; for the scale subresource.'),
  holders: count.optional().describe('Holders placed on the pods.'),
  capacity: count.optional().describe('`replicas` times `holdersPerPod`.'),
  collateralExpiresAt: time.optional().describe('When the earliest piece of vendor collateral expires.'),
  upgrade: z
    .object({
      lockedOutHolders: count.describe('Holders whose consent does not cover the new runtime.'),
      uncopiedHolders: count.describe('Holders whose consent has no live copy on another pod.'),
      refusingPeers: count.describe('Models and tools that would refuse the new runtime.'),
    })
    .optional()
    .describe('What a held rollout would cost.'),
  pods: z.array(podStatusSchema).max(256).optional(),
});

export const holderStatusSchema = z.object({
  ...common,
  pod: objectName.optional().describe('The pod that holds the folder. The volume claim is the record of this.'),
  platform: z.string().max(16).optional().describe('`simulated` protects nothing from the host.'),
  consentExpiresAt: time.optional(),
  consentCopy: objectName
    .optional()
    .describe('The other pod that holds a live copy of the consent. While it is absent, a restart loses the consent.'),
  folder: z.enum(['Locked', 'Open']).optional(),
  agents: count.optional(),
  openAsks: count.optional(),
  announcedAsks: count.optional().describe('How many of the asks ever raised the webhook has announced.'),
  tokensToday: count.optional(),
  ledger: z
    .object({ seq: count, hash: digest, shipped: count.describe('The last entry that left the pod.') })
    .optional()
    .describe('The head of the ledger.'),
  move: z.object({ from: objectName, to: objectName }).optional().describe('A move that is under way.'),
});

const runStatusSchema = z.object({
  id: z.string().max(64),
  cause: z.string().max(16).describe('What started it: `timer`, `feed` or `request`.'),
  dueAt: time.optional(),
  admittedAt: time.optional(),
  startedAt: time.optional(),
  endedAt: time.optional(),
  outcome: reason.optional().describe('`Succeeded`, `Failed`, `TimedOut`, `Cancelled` or `Lost`.'),
  reason: reason.optional(),
  tokens: count.optional(),
});

export const agentStatusSchema = z.object({
  ...common,
  desiredDigest: digest.optional().describe('The digest of the definition in the spec.'),
  acceptedDigest: digest.optional().describe('The digest of the definition in force.'),
  trigger: z.string().max(320).optional().describe('The accepted trigger, such as `every 2h`.'),
  schedule: z
    .object({
      since: time.describe('When the trigger was accepted: the anchor of `every`.'),
      debounceSeconds: z.number(),
      minIntervalSeconds: z.number(),
      runsPerDay: count.describe('The lowest of the caps of harness, holder and agent.'),
    })
    .optional()
    .describe('The accepted schedule, with its defaults resolved.'),
  nextRunTime: time.optional().describe('When the next run is due, or when a spent cap resets.'),
  runsToday: count.optional().describe('Runs admitted in this UTC day, requested ones included.'),
  tokensToday: count.optional(),
  admittedSlots: count.optional().describe('Slots that became runs, since the agent was first accepted.'),
  skippedSlots: count.optional().describe('Timer slots that were missed and not caught up.'),
  waitingChanges: count.optional(),
  setAsideChanges: count.optional().describe('Changes whose runs failed repeatedly.'),
  activeRun: runStatusSchema.optional(),
  lastRuns: z.array(runStatusSchema).max(10).optional().describe('Newest first.'),
  lastHandledRunRequest: z.string().max(128).optional().describe('Echoes `holdfast.dev/run-requested-at`.'),
  lastHandledCancelRequest: z.string().max(128).optional().describe('Echoes `holdfast.dev/cancel-requested-at`.'),
});

export type Condition = z.infer<typeof conditionSchema>;
export type HarnessStatus = z.infer<typeof harnessStatusSchema>;
export type HolderStatus = z.infer<typeof holderStatusSchema>;
export type AgentStatus = z.infer<typeof agentStatusSchema>;
export type RunStatus = z.infer<typeof runStatusSchema>;

export interface PrinterColumn {
  name: string;
  type: 'string' | 'integer' | 'date';
  jsonPath: string;
  /** 1 shows the column only with `-o wide`. */
  priority?: 1;
}

const ready: PrinterColumn = {
  name: 'Ready',
  type: 'string',
  jsonPath: '.status.conditions[?(@.type=="Ready")].status',
};
const state: PrinterColumn = { name: 'State', type: 'string', jsonPath: '.status.state' };
const age: PrinterColumn = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };

export const printerColumns: Record<'Harness' | 'Holder' | 'Agent', PrinterColumn[]> = {
  Harness: [
    ready,
    state,
    { name: 'Platform', type: 'string', jsonPath: '.spec.runtime.platform' },
    { name: 'Pods', type: 'integer', jsonPath: '.status.readyReplicas' },
    { name: 'Holders', type: 'integer', jsonPath: '.status.holders' },
    { name: 'Identity', type: 'string', jsonPath: '.status.identity', priority: 1 },
    age,
  ],
  Holder: [
    ready,
    state,
    { name: 'Pod', type: 'string', jsonPath: '.status.pod' },
    { name: 'Folder', type: 'string', jsonPath: '.status.folder' },
    { name: 'Agents', type: 'integer', jsonPath: '.status.agents' },
    { name: 'Asks', type: 'integer', jsonPath: '.status.openAsks' },
    { name: 'Consent Expires', type: 'string', jsonPath: '.status.consentExpiresAt', priority: 1 },
    age,
  ],
  Agent: [
    { name: 'Holder', type: 'string', jsonPath: '.spec.holder' },
    ready,
    state,
    { name: 'Trigger', type: 'string', jsonPath: '.status.trigger' },
    { name: 'Last Run', type: 'string', jsonPath: '.status.lastRuns[0].outcome' },
    // A `date` column shows a future time as <invalid>.
    { name: 'Next Run', type: 'string', jsonPath: '.status.nextRunTime' },
    { name: 'Today', type: 'integer', jsonPath: '.status.runsToday' },
    age,
  ],
};
