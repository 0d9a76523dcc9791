// Operator to pod. Every command is safe to repeat, and none can do more than the holder's signature allows.
import type { Dispatcher } from 'undici';
import * as z from 'zod';
import { slotSchema } from '../../crds/decide.ts';
import { agentIdSchema, countSchema, publicKeySchema, timeSchema } from './ids.ts';
import { RpcClient } from './rpc.ts';
import { agentStateSchema, holderLimitsSchema, holderStateSchema, podStateSchema } from './state.ts';

export const CONTROL_PREFIX = '/control';
export const MAX_BATCH_COMMANDS = 2000;
export const MAX_BATCH_BYTES = 16 * 2 ** 20;

const holder = publicKeySchema;
const agent = agentIdSchema;
const podName = z.string().max(253);

const siblingSchema = z.object({
  name: podName,
  host: z.string().max(253),
  port: z.number().int().min(1).max(65535),
  boot: z.string().max(64),
});
export type Sibling = z.infer<typeof siblingSchema>;

export const commandSchema = z.discriminatedUnion('type', [
  /** The harness's other live pods. Send it after each boot and whenever the list changes. */
  z.object({ type: z.literal('setSiblings'), siblings: z.array(siblingSchema).max(256) }),
  z.object({ type: z.literal('setMaxWorkers'), maxWorkers: z.number().int().min(1).max(4096) }),
  /** With a sink, entries are kept until they are shipped. Without one, the oldest give way. */
  z.object({ type: z.literal('setLedgerSink'), present: z.boolean() }),
  z.object({ type: z.literal('setCollateral'), collateral: z.unknown() }),
  /** A draining pod admits no run and lets the started ones end. */
  z.object({ type: z.literal('drain'), draining: z.boolean() }),
  /** Makes this pod the holder's home. It takes back the consent from a sibling, and takes up a folder that was moved here. */
  z.object({ type: z.literal('placeHolder'), holder, paused: z.boolean(), limits: holderLimitsSchema }),
  /** Stops the workers, locks the folder and drops both copies of the consent, unless another pod is their home now. */
  z.object({ type: z.literal('releaseHolder'), holder, livesElsewhere: z.boolean().optional() }),
  /** Destroys the folder of a holder who is not placed. */
  z.object({ type: z.literal('purgeHolder'), holder }),
  /** Freezes, copies, verifies and tombstones, in the background. At `Moved`, place the holder on `to`, then release it here. */
  z.object({ type: z.literal('moveHolder'), holder, to: podName }),
  /** The verdict stands in the state of `agentIdOf(definition.name)`. */
  z.object({
    type: z.literal('offerAgent'),
    holder,
    definition: z.looseObject({ name: z.string().max(256) }),
    signature: z.string().max(4096),
  }),
  /** For an agent whose Agent is gone. Its files and counts stay. Has no effect on a private agent. */
  z.object({ type: z.literal('withdrawAgent'), holder, agent }),
  z.object({ type: z.literal('pauseAgent'), holder, agent, paused: z.boolean() }),
  z.object({ type: z.literal('startRun'), holder, agent, slot: slotSchema }),
  /** Journals a request, once for each token. `decide` then names its slot. */
  z.object({ type: z.literal('requestRun'), holder, agent, token: z.string().min(1).max(128) }),
  z.object({ type: z.literal('cancelRun'), holder, agent, run: z.string().max(64) }),
  z.object({ type: z.literal('markShipped'), holder, seq: countSchema }),
]);
export type Command = z.infer<typeof commandSchema>;

export const commandRefusals = [
  'InvalidCommand',
  'NotPlaced',
  'NotConsented',
  'StillPlaced',
  'UnknownAgent',
  'UnknownSibling',
  /** The journal does not name this slot now: it ran already, is not due, or is blocked. */
  'SlotRefused',
  'RequestNotAllowed',
  'Draining',
  'InternalError',
] as const;
export type CommandRefusal = (typeof commandRefusals)[number];

/** `at` is when the command's effect was durable. */
const resultSchema = z.object({ refusal: z.enum(commandRefusals).optional(), at: timeSchema });
export type CommandResult = z.infer<typeof resultSchema>;

const cursorSchema = z.object({ boot: z.string().max(64), revision: countSchema });
export type Cursor = z.infer<typeof cursorSchema>;

const changesSchema = z.object({
  cursor: cursorSchema,
  /** This is the whole state: forget what was known of the pod. */
  reset: z.boolean(),
  pod: podStateSchema,
  holders: z.array(holderStateSchema),
  /** Agents are reported only while their holder is `Consented`; otherwise they are `gone`. */
  agents: z.array(agentStateSchema),
  gone: z.array(z.object({ holder, agent: agent.optional() })),
});
export type Changes = z.infer<typeof changesSchema>;

export const podEventSchema = z.object({
  at: timeSchema,
  code: z.string().max(64),
  holder: holder.optional(),
  detail: z.string().max(64).optional(),
});
export type PodEvent = z.infer<typeof podEventSchema>;

export const controlMethods = {
  /**
   * One result for each command. The commands of one holder take effect in order.
   * Once `changes` has reached `cursor`, it shows their effects.
   */
  commands: {
    // A command that this pod cannot read, as from a newer operator, must not cost the rest of its batch.
    input: z.object({ commands: z.array(commandSchema.nullable().catch(null)).max(MAX_BATCH_COMMANDS) }),
    output: z.object({ results: z.array(resultSchema), cursor: cursorSchema }),
  },
  /** A long poll: answers as soon as anything changed after the cursor, or with `pod` alone when the wait is over. */
  changes: {
    input: z.object({ after: cursorSchema.optional(), waitSeconds: z.number().min(0).max(60) }),
    output: changesSchema,
  },
  /** What rolling to another runtime would cost. */
  checkUpgrade: {
    input: z.object({ initdata: z.string().max(2 ** 20), signature: z.string().max(4096) }),
    output: z.object({
      /** Live consents here that would refuse the new runtime. */
      lockedOut: countSchema,
      /** Peers that serve this runtime and would refuse the new one. */
      peersLost: countSchema,
      /** Whose consents this pod holds for its siblings. */
      copies: z.array(holder),
      /** Those of them that would refuse the new runtime. */
      copiesLockedOut: z.array(holder),
    }),
  },
  /** Whether this volume holds the folder, placed or not. A tombstone does not count. */
  findFolder: { input: z.object({ holder }), output: z.object({ found: z.boolean() }) },
  /** Encrypted ledger entries, one JSON line each. */
  ledger: {
    input: z.object({ holder, after: countSchema, limit: z.number().int().min(1).max(5000) }),
    output: z.object({ lines: z.array(z.string()), last: countSchema }),
  },
  diagnose: { input: z.object({}), output: z.object({ pod: podStateSchema, events: z.array(podEventSchema) }) },
};

export type ControlClient = RpcClient<typeof controlMethods>;

/** `dispatcher` must prove the operator's key. */
export function controlClient(dispatcher: Dispatcher): ControlClient {
  return new RpcClient(dispatcher, CONTROL_PREFIX, controlMethods);
}
