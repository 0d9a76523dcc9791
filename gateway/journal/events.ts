// A stored format, like the state: `reduce` must go on reading each of these.
import type { Slot } from '../../crds/decide.ts';
import type { Files } from '../../crds/skill.ts';
import type { Ask } from '../api/ask.ts';
import type { RunOutcome, RunReason } from '../api/state.ts';
import type { Pass, Revision } from './state.ts';

/** `agent` is the key of the agent's journal. */
export type AgentEvent = { agent: string } &
  /** `unrun` counts the slots that the old trigger still owed. They are skipped if the trigger changes. */
  (
    | { type: 'accepted'; revision: Revision; trigger: string; unrun: number; at: number }
    | { type: 'withdrawn' }
    | { type: 'removed'; at: number }
    | { type: 'paused'; paused: boolean }
    | { type: 'requested'; wanted: boolean; token?: string }
    | { type: 'passGranted'; pass: Pass }
    | { type: 'passUsed'; pass: string }
    | { type: 'changesArrived'; changes: unknown[]; cursor?: string; at: number }
    | { type: 'changesRetried'; at: number }
    | { type: 'admitted'; run: string; slot: Slot; skipped: number; at: number }
    | { type: 'started'; changes: number; at: number }
    | { type: 'ended'; outcome: RunOutcome; reason?: RunReason; at: number }
  );

export type JournalEvent =
  | AgentEvent
  | { type: 'consentFloor'; floor: number }
  | { type: 'declined'; agent: string; digest: string }
  | { type: 'skill'; name: string; files: Files | null }
  | { type: 'askRaised'; ask: Ask }
  | { type: 'askClosed'; id: string }
  | { type: 'accessDenied'; tool: string; denied: boolean }
  | { type: 'paymentRequired'; required: boolean }
  /** Without `agent`, spent in chat. */
  | { type: 'tokens'; agent?: string; tokens: number; at: number };
