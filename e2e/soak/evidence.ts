// All that the checks read. It is plain JSON, and is saved before they run.
import type { AgentStatus } from '../../crds/status.ts';
import type { HolderAgent } from '../../gateway/api/holder.ts';
import type { LedgerHead } from '../../gateway/api/ids.ts';
import type { LedgerProblem } from '../../gateway/api/ledger-reader.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';
import type { Usage } from './containers.ts';

/** The volume's label, which shows that the search can find what is there. */
export const VOLUME_LABEL = 'holdfast.1';

export interface ModelRequest {
  at: number;
  holder: string;
  /** An agent's name, or a chat turn's, which starts with `chat`. */
  agent: string;
  run: string;
  fault?: string;
  /** The ids of the mails in its prompt. */
  changes: string[];
  /** How many tool results it holds. */
  results: number;
  /** It holds the worker's word that a file was written. */
  wrote: boolean;
  marked: boolean;
}

export interface ToolCall {
  holder: string;
  tool: string;
  /** A sent mail names its run. */
  run?: string;
}

export interface HolderEvidence {
  name: string;
  key: string;
  /** What the pod acknowledged along the way. */
  promised: { heads: LedgerHead[]; runs: string[]; uploads: Record<string, string> };
  agents: HolderAgent[];
  ledger: LedgerEntry[];
  ledgerProblems: LedgerProblem[];
  files: Record<string, string>;
}

export interface InjectedFault {
  name: string;
  startedAt: number;
  /** When the product had recovered. */
  endedAt?: number;
  /** What the holder or the platform team saw. */
  seen?: string;
}

export interface Sample extends Usage {
  at: number;
  pod: string;
  /** Changes with each restart. */
  container: string;
  /** Those of its workers and open folders. */
  children: number;
  /** It holds the operator's lease. */
  leading: boolean;
}

export interface Evidence {
  seed: number;
  marker: string;
  runTimeoutMs: number;
  /** Between these, faults were injected. */
  startedAt: number;
  endedAt: number;
  faults: InjectedFault[];
  /** What went wrong along the way: a fault that showed as something else, or from which nothing recovered. */
  incidents: string[];
  mails: string[];
  modelRequests: ModelRequest[];
  toolCalls: ToolCall[];
  holders: HolderEvidence[];
  statuses: Record<string, AgentStatus>;
  /** The hashes of the ledger entries that reached the sink. */
  shipped: string[];
  /** What the host can read, by where it was found. */
  exposed: Record<string, string>;
  /** For each volume, the needles that it holds in clear. */
  volumes: Record<string, string[]>;
  /** By pod: the restarts of its containers, and how many of them were injected. */
  restarts: Record<string, { counted: number; injected: number }>;
  samples: Sample[];
  /** For each gateway with no worker, before the first run and after the last. */
  idleMounts: Record<string, { before: number; after: number }>;
}
