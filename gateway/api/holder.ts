// Wallet to pod. The connection's proven key says which holder is calling.
import * as z from 'zod';
import { definitionSchema } from '../../crds/agent.ts';
import { askSchema, filesSchema } from './ask.ts';
import { consentSchema, grantSchema } from './consent.ts';
import { countSchema, digestSchema, ledgerHeadSchema, timeSchema } from './ids.ts';
import { agentStateSchema, endedRunSchema, holderStateSchema, peerStateSchema } from './state.ts';

export const HOLDER_PREFIX = '/holder';
/** `GET` gives a tar of state, runs and sessions, of one agent with `?agent=NAME`. `PUT` unpacks one, and replaces no file. */
export const ARCHIVE_PATH = '/holder/archive';
/** Requests and upgrades below this prefix reach dsh's interface, with the prefix removed. */
export const INTERFACE_PREFIX = '/interface';

const name = z.string().min(1).max(256);
const nothing = z.object({});

const holderAgentSchema = agentStateSchema.omit({ holder: true, offer: true }).extend({ name });
export type HolderAgent = z.infer<typeof holderAgentSchema>;

const overviewSchema = z.object({
  /** Changes whenever anything below does. */
  revision: z.string().max(128),
  state: holderStateSchema,
  /** Of the folder on this pod, for a wallet restored from its seed alone. The host can alter it, so that the key will not fit. */
  enrolment: z.string().max(64).optional(),
  /** The consent in force. */
  consent: consentSchema.optional(),
  /** The image's composed plugin tree. */
  plugins: z.object({ digest: digestSchema, tree: z.unknown() }),
  peers: z.array(peerStateSchema.extend({ upstream: z.object({ url: z.string(), outside: z.boolean() }).optional() })),
  agents: z.array(holderAgentSchema),
  asks: z.array(askSchema),
});
export type Overview = z.infer<typeof overviewSchema>;

export const holderMethods = {
  /** Works in every phase. With `after`, waits until the revision differs. */
  overview: {
    input: z.object({
      /** The newest head that the wallet has seen. A record that lacks it becomes `RolledBack`. */
      ledgerHead: ledgerHeadSchema.optional(),
      after: z.string().max(128).optional(),
      waitSeconds: z.number().min(0).max(60).default(0),
    }),
    output: overviewSchema,
  },
  consent: {
    input: grantSchema.extend({
      /** Only until the wallet has once seen this folder exist. Without it, a missing folder is refused. */
      create: z.boolean().default(false),
      /** The wallet's `endorseLedger`. Needed with `create`. */
      ledgerEndorsement: z.string().max(1024).optional(),
      /** Takes the record as it is, although it lies behind a known head. Keep the head that comes back. */
      acceptRestore: z.boolean().default(false),
    }),
    /** `phase` is `Consented` or `RolledBack`. */
    output: holderStateSchema,
  },
  /** `at` is the wallet's time: consents issued up to then are void. */
  revoke: { input: z.object({ at: timeSchema }), output: z.object({ ledgerHead: ledgerHeadSchema.optional() }) },
  /** Revokes, then deletes the folder and the record. */
  destroy: { input: nothing, output: nothing },

  /** The definitions in force (of one agent, with `name`) and the general skills. */
  definitions: {
    input: z.object({ name: name.optional() }),
    output: z.object({
      agents: z.array(
        z.object({ definition: definitionSchema, private: z.boolean(), paused: z.boolean(), signedAt: timeSchema }),
      ),
      skills: z.array(z.object({ name, files: filesSchema })),
    }),
  },
  /** Stores a private agent. `signature` is the holder's `signDefinition`. */
  pushAgent: {
    input: z.object({ definition: definitionSchema, signature: z.string().max(4096), paused: z.boolean() }),
    output: nothing,
  },
  /** Leaves a tombstone at the wallet's time `at`, and keeps the agent's files. */
  removeAgent: { input: z.object({ name, at: timeSchema }), output: nothing },
  /** Stores a general skill, or removes it with null. */
  putSkill: { input: z.object({ name, files: filesSchema.nullable() }), output: nothing },

  /** Journals a request. `blocked` says why it could not start at once; it then starts when it can. */
  run: { input: z.object({ name }), output: z.object({ run: z.string().optional(), blocked: z.string().optional() }) },
  /** Cancels the active run, and a request that still waits. */
  cancel: { input: z.object({ name }), output: z.object({ run: z.string().optional() }) },
  pause: { input: z.object({ name }), output: nothing },
  /** Lifts the holder's own pause of one agent. Without `name`, lifts the pause that a 402 put on all of them. */
  resume: { input: z.object({ name: name.optional() }), output: nothing },
  /** Offers the changes that were set aside again. */
  retry: { input: z.object({ name }), output: z.object({ changes: countSchema }) },
  /** The last fifty, newest first. */
  runs: { input: z.object({ name }), output: z.object({ runs: z.array(endedRunSchema) }) },
  /** Whole lines of a run's session log from a byte offset. Ask again from `offset` while `more`. */
  log: {
    input: z.object({ name, run: z.string().regex(/^[\w-]{1,64}$/), offset: countSchema.default(0) }),
    output: z.object({ text: z.string(), offset: countSchema, more: z.boolean() }),
  },

  /** Approving a definition needs the holder's `signDefinition` over its digest. `at` is the wallet's time. */
  answer: {
    input: z.object({
      id: z.string().max(64),
      approve: z.boolean(),
      at: timeSchema,
      signature: z.string().max(4096).optional(),
    }),
    output: nothing,
  },
  /** Encrypted entries that the pod still has, one JSON line each. */
  ledger: {
    input: z.object({ after: countSchema, limit: z.number().int().min(1).max(5000) }),
    output: z.object({ lines: z.array(z.string()), last: countSchema, head: ledgerHeadSchema }),
  },
};
