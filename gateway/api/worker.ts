// The contract between the gateway and a worker: how one is started, their IPC messages, and the worker's socket.
import * as z from 'zod';
import { runIdPattern, sandboxPaths } from './folder-layout.ts';

export type WorkerKind = 'routine' | 'chat';

/**
 * A worker mostly waits, so it trades the optimizing compilers and a roomy heap for memory that stays flat over many
 * runs. A snapshot loads only under the flags that it was made with.
 */
export const workerFlags = [
  '--disable-sigusr1',
  '--max-semi-space-size=1',
  '--heap-growing-percent=25',
  '--no-opt',
  '--no-maglev',
  '--v8-pool-size=1',
];

/** A routine worker with dsh already booted. */
export const routineSnapshot = `${sandboxPaths.worker}/routine.snapshot`;

/** Node's arguments. Start it in `/`, with an IPC channel (JSON serialization); it exits when the channel closes. */
export function workerArguments(kind: WorkerKind): string[] {
  return [
    ...workerFlags,
    ...(kind === 'routine' ? ['--snapshot-blob', routineSnapshot] : [`${sandboxPaths.worker}/chat.js`]),
  ];
}

/** A worker's whole environment, apart from the variables that Node adds for the IPC channel. */
export const workerEnvironment: Readonly<Record<string, string>> = {
  HOME: sandboxPaths.scratch,
  PATH: '/usr/local/bin:/usr/bin:/bin',
  LANG: 'C.UTF-8',
  // Without it, ICU searches the zone files the first time that a date is printed.
  TZ: 'UTC',
  NODE_ENV: 'production',
  UV_THREADPOOL_SIZE: '2',
};

/** tree.json, beside the bundles: the rows of each worker, and a digest that also covers their configuration. */
export interface PluginTree extends Record<WorkerKind, string[]> {
  digest: string;
  dsh: string;
}

/** dsh's own tools, under the names that policy rules use for them. */
export const builtInTools = {
  routine: ['edit', 'glob', 'grep', 'read', 'skill', 'write'],
  chat: ['agents', 'ask_user_question', 'bash', 'edit', 'glob', 'grep', 'read', 'skill', 'subagent', 'write'],
} as const satisfies Record<WorkerKind, readonly string[]>;

/** The largest body that either side sends on the socket, model calls aside. */
export const maxBodyBytes = 4 * 1024 * 1024;

const runId = z.string().regex(runIdPattern);
const name = z.string().min(1).max(256);
const args = z.record(z.string(), z.unknown());

export interface PeerTool {
  /** `<server>.<call>`. The model sees it as `mcp__<server>__<call>`. */
  name: string;
  description?: string | undefined;
  inputSchema: Record<string, unknown>;
}

export interface ToolList {
  tools: PeerTool[];
  /** Built-in tools that policy always denies here, and that the model is therefore not shown. */
  hidden: string[];
}

export interface ModelSettings {
  name: string;
  contextWindow: number;
  maxOutputTokens: number;
}

export interface RunMessage {
  type: 'run';
  runId: string;
  /** The session's name in the interface. */
  title: string;
  prompt: string;
  /** agent.md, from the signed definition. */
  instructions: string;
  tools: ToolList;
}

export interface WorkspacesMessage {
  type: 'workspaces';
  agents: string[];
  /** Ids of the runs that routine workers are writing now. Chat shows those sessions, and never appends to them. */
  running: string[];
}

/**
 * `configure` comes first and once; `agent` is for a routine worker. Messages may be sent without waiting for `ready`.
 * Chat gets `workspaces` next, and again whenever an agent comes or goes, and before a run starts and after it ends.
 */
export type ToWorker =
  | { type: 'configure'; model: ModelSettings; agent?: string }
  | RunMessage
  | { type: 'cancel'; runId: string }
  | WorkspacesMessage;

const runOutcome = z.enum(['Succeeded', 'Failed', 'Cancelled']);
export type RunOutcome = z.infer<typeof runOutcome>;

export const fromWorkerSchema = z.discriminatedUnion('type', [
  /** Answers `configure`; in chat the first `workspaces`, once the interface is listening. */
  z.object({ type: z.literal('ready') }),
  /** Sent once for each run, after its log is on disk. */
  z.object({ type: z.literal('ended'), runId, outcome: runOutcome }),
  /** Chat only: whether any conversation is in the middle of a turn. */
  z.object({ type: z.literal('activity'), busy: z.boolean() }),
]);
export type FromWorker = z.infer<typeof fromWorkerSchema>;

/** `tool` is `<server>.<call>` on /tools/call, and a built-in's bare name on /policy/check. */
export const toolCallSchema = z.object({ tool: name, args });
export type ToolCall = z.infer<typeof toolCallSchema>;

/** An MCP result. A refusal by policy, or a peer that is down, is one with `isError` whose text gives the reason. */
export interface ToolResult {
  content?: { type: string; [field: string]: unknown }[] | undefined;
  structuredContent?: unknown;
  isError?: boolean | undefined;
}

export type Permission = { allow: true } | { allow: false; reason: string };

export const scanSchema = z.object({ texts: z.array(z.string()).max(1024) });
export type Scan = z.infer<typeof scanSchema>;

const kind = z.enum(['agent', 'skill']);

/** Paths relative to the agent's directory (agent.md, agent.yaml, .agents/skills/…) or to the skill's (SKILL.md, …). */
const files = z.record(z.string().min(1).max(1024), z.string());

export const agentsOperationSchema = z.discriminatedUnion('operation', [
  z.object({ operation: z.literal('list') }),
  z.object({ operation: z.literal('read'), kind, name }),
  /** `files` is the whole of the new revision. Nothing changes until the holder approves the ask. */
  z.object({ operation: z.literal('propose'), kind, name, files }),
  z.object({ operation: z.literal('pause'), name, paused: z.boolean() }),
  z.object({ operation: z.literal('remove'), kind, name }),
]);
export type AgentsOperation = z.infer<typeof agentsOperationSchema>;

/** The model reads `result` as it is if it is a string, and as JSON if not. `problem` says what to put right. */
export type AgentsReply = { ok: true; result: unknown } | { ok: false; problem: string };

/**
 * JSON over HTTP/1.1 on the worker's socket, beside `POST /v1/chat/completions`. Every answer, a refusal included, has
 * status 200. A worker treats anything else as a denial, and sets no deadline: in chat an `ask` waits for the wallet.
 * It closes the connection when the call is cancelled.
 */
export interface SocketRoutes {
  /** Chat asks before each turn. A routine worker gets the list with the run. */
  'GET /tools': { request: undefined; reply: ToolList };
  'POST /tools/call': { request: ToolCall; reply: ToolResult };
  'POST /policy/check': { request: ToolCall; reply: Permission };
  /** What a built-in tool returned. The reply has the same texts in the same order, with secrets rewritten. */
  'POST /policy/scan': { request: Scan; reply: Scan };
  /** Chat only. */
  'POST /agents': { request: AgentsOperation; reply: AgentsReply };
}

export const modelRoute = 'POST /v1/chat/completions';
