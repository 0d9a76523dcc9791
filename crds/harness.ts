import * as z from 'zod';
import { durationSchema } from './duration.ts';
import {
  cel,
  imageSchema,
  mapOf,
  objectNameSchema,
  patterned,
  publicKeySchema,
  runsPerDaySchema,
  serverNameSchema,
  signatureSchema,
  text,
  tokensPerDaySchema,
  unique,
} from './fields.ts';
import { guestSchema, peerPinSchema, platformSchema } from './peer-pin.ts';
import { policySchema } from './policy.ts';
import { quantitySchema } from './quantity.ts';
import { resourceSchema } from './resource.ts';
import { DEFAULT_RUNS_PER_DAY } from './schedule.ts';

export { type Guest, type MinTcb, type PeerPin, minTcbSchema } from './peer-pin.ts';

const PEER_URL = 'must be an https URL without credentials, query or fragment, such as https://model.ai:8443/v1.';
const peerUrl = patterned(/^https:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/, 512, PEER_URL).refine(
  (url) => URL.canParse(url),
  PEER_URL,
);

const modelSchema = z.strictObject({
  url: peerUrl.describe('The base URL of an OpenAI-compatible API behind `holdfast front`.'),
  name: text(256).min(1).describe('The model name sent in each request.'),
  contextWindow: z
    .int()
    .min(1024)
    .max(100_000_000)
    .default(131_072)
    .describe("Tokens of prompt and reply together, as the model is served: vLLM's `max_model_len`."),
  maxOutputTokens: z
    .int()
    .min(1)
    .max(1_000_000)
    .default(8192)
    .describe('Tokens in one reply, at most. A reply never gets more than half of the window.'),
  peer: peerPinSchema,
});

const toolSchema = z.strictObject({
  name: serverNameSchema.describe('The `<server>` in `<server>.<call>`.'),
  url: peerUrl.describe('A streamable HTTP MCP endpoint behind `holdfast front`.'),
  peer: peerPinSchema,
});

const limitsSchema = z.strictObject({
  runsPerDay: runsPerDaySchema.default(DEFAULT_RUNS_PER_DAY).describe('Runs per agent and UTC day.'),
  tokensPerDay: tokensPerDaySchema.optional().describe('Tokens per holder and UTC day. Absent means no cap.'),
  runTimeout: durationSchema('1s', '24h').default('15m').describe('How long one run may take.'),
  storage: quantitySchema('1Mi', '64Ti').default('1Gi').describe("The size of each holder's folder."),
  workerMemory: quantitySchema('64Mi', '1Ti').default('512Mi').describe('Memory for each worker.'),
  sessionRetention: durationSchema('1s', '3660d').default('90d').describe('How long session logs are kept.'),
});

const GUESTS = 'must list at least one guest, each of the same platform. `holdfast doctor --probe` prints the entry.';

/** Hashed into the identity with its defaults filled: never change a default, and give none to a new field. */
export const runtimeSchema = z
  .strictObject({
    image: imageSchema.describe('The runtime image, by digest.'),
    platform: platformSchema.describe('`simulated` protects nothing from the host.'),
    guests: z.array(guestSchema).max(16).default([]).describe('The guest VMs that this runtime may run in.'),
    agentPolicy: z.enum(['v1']).default('v1').describe('The version of the generated Kata agent policy.'),
    sealing: z
      .enum(['gocryptfs', 'fscrypt'])
      .default('gocryptfs')
      .describe('`fscrypt` is faster, does not authenticate contents, and needs a guest kernel built with it.'),
    model: modelSchema.describe('The one model that workers reach.'),
    tools: z
      .array(toolSchema)
      .max(32)
      .superRefine(unique((tool) => tool.name))
      .meta(cel({ rule: 'self.all(a, self.exists_one(b, a.name == b.name))', message: 'repeats a name. Rename one.' }))
      .default([])
      .describe('MCP servers that workers reach.'),
    limits: limitsSchema.prefault({}).describe('Ceilings for every holder and agent.'),
    policy: policySchema.prefault({}).describe("The harness's rules for every tool call."),
    auditors: z.array(publicKeySchema).max(16).default([]).describe('Keys that may read ledgers.'),
  })
  .refine(
    ({ platform, guests }) =>
      platform === 'simulated' || (guests.length > 0 && guests.every((guest) => guest[platform])),
    { error: GUESTS, path: ['guests'] },
  )
  .meta(
    cel({
      rule: "self.platform == 'simulated' || (size(self.guests) > 0 && self.guests.all(g, has(g.snp) == (self.platform == 'snp')))",
      message: GUESTS,
      fieldPath: '.guests',
    }),
  );
export type Runtime = z.infer<typeof runtimeSchema>;

const labels = mapOf(z.string().max(317), z.string().max(63), 64);
const amounts = mapOf(z.string().max(317), z.union([z.int(), z.string().max(32)]), 16);

const tolerationSchema = z.strictObject({
  key: z.string().max(317).optional(),
  operator: z.enum(['Exists', 'Equal']).optional(),
  value: z.string().max(63).optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: z.int().optional(),
});

const podSchema = z.strictObject({
  resources: z
    .strictObject({ requests: amounts.optional(), limits: amounts.optional() })
    .optional()
    .describe('As in a container. Memory is sized from `maxWorkers` when absent.'),
  nodeSelector: labels.optional().describe('As in a pod.'),
  tolerations: z.array(tolerationSchema).max(64).optional().describe('As in a pod.'),
  affinity: z.looseObject({}).optional().describe('As in a pod.'),
  imagePullSecrets: z
    .array(z.strictObject({ name: objectNameSchema }))
    .max(16)
    .optional()
    .describe('As in a pod.'),
  labels: labels.optional().describe('Added to each pod.'),
});

export const harnessSpecSchema = z.strictObject({
  replicas: z.int().min(0).max(256).default(2).describe('Pods. With two or more, a restart costs no consent.'),
  holdersPerPod: z.int().min(1).max(2000).default(200).describe('Holders placed on one pod, at most.'),
  maxWorkers: z.int().min(1).max(1024).default(16).describe('Workers awake per pod. Further runs queue.'),
  runtimeClassName: objectNameSchema
    .optional()
    .describe('One of the classes that the chart allows. Absent means the first that suits the platform.'),
  storage: z
    .strictObject({
      size: quantitySchema('128Mi', '1024Ti').default('50Gi').describe('The size of each volume.'),
      storageClassName: objectNameSchema.optional().describe('A class that provides block volumes.'),
    })
    .prefault({})
    .describe("Each pod's block volume."),
  pod: podSchema.prefault({}).describe('Scheduling and size. None of it is measured.'),
  signature: signatureSchema.describe("A publisher's signature over `runtime`, from `holdfast sign`."),
  runtime: runtimeSchema.describe('All of this is measured: changing any field changes the identity.'),
});

/** Short enough, and of the right alphabet, to prefix the names of Services, pods and revisions. */
export const harnessNameSchema = patterned(
  /^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$/,
  253,
  'must be at most 40 lower-case letters, digits and "-", starting with a letter.',
);

export const harnessSchema = resourceSchema('Harness', harnessSpecSchema, harnessNameSchema).describe(
  'A set of confidential-VM pods that run one measured runtime.',
);
export type Harness = z.infer<typeof harnessSchema>;
