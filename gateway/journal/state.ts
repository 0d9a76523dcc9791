// What the record holds about one holder. This is a stored format, and fixtures/ has a sample of each version.
import type { Definition } from '../../crds/agent.ts';
import type { Slot } from '../../crds/decide.ts';
import type { Files } from '../../crds/skill.ts';
import type { Ask } from '../api/ask.ts';
import type { EndedRun } from '../api/state.ts';

/** Raise it with any event or field that an older release would misread or drop. */
export const JOURNAL_VERSION = 1;

export interface Revision {
  definition: Definition;
  digest: string;
  signer: string;
  signedAt: number;
  /** Set for a private agent: the only name that the cluster knows it by. */
  privateId?: string;
}

export interface Change {
  value: unknown;
  bytes: number;
  at: number;
  failures: number;
}

/** A call that the holder approved. `id` is that of its ask. */
export interface Pass {
  id: string;
  tool: string;
  args: unknown;
}

export interface OpenRun {
  id: string;
  slot: Slot;
  admittedAt: number;
  startedAt?: number;
  /** How many of the oldest waiting changes it was given. */
  changes: number;
  passes: Pass[];
}

export interface DayCounts {
  day: number;
  runs: number;
  tokens: number;
}

/** Outlives the agent's definition, so that removing and re-creating it resets nothing. */
export interface AgentJournal {
  name: string;
  revision?: Revision;
  /** The Agent is gone from the cluster. The revision then keeps its signer and digest, and none of its text. */
  withdrawn: boolean;
  /** Of the newest accepted signature. */
  signedAt: number;
  removedAt?: number;
  paused: boolean;

  /** The accepted trigger as text, and since when it has stood. */
  trigger: string;
  since: number;
  lastDue?: number;
  lastStartedAt?: number;
  counts: DayCounts;
  admittedSlots: number;
  skippedSlots: number;
  /** Names the next feed or request slot. */
  seq: number;
  requested: boolean;
  requestToken?: string;
  passes: Pass[];

  cursor?: string;
  waiting: Change[];
  setAside: Change[];

  run?: OpenRun;
  runTokens: number;
  /** Newest first. */
  runs: EndedRun[];
}

export interface JournalState {
  version: number;
  /** Consents issued before this are void. */
  consentFloor: number;
  /** By `agentIdOf(name)`. */
  agents: Record<string, AgentJournal>;
  /** The digest that the holder last turned down, by the same key. */
  declined: Record<string, string>;
  skills: { name: string; files: Files }[];
  skillsRevision: number;
  asks: Ask[];
  asksRaised: number;
  /** Tools whose request for access the holder turned down. */
  accessDenied: string[];
  paymentRequired: boolean;
  counts: DayCounts;
}

export function emptyJournal(starterSkills: JournalState['skills']): JournalState {
  return {
    version: JOURNAL_VERSION,
    consentFloor: 0,
    agents: {},
    declined: {},
    skills: structuredClone(starterSkills),
    skillsRevision: 0,
    asks: [],
    asksRaised: 0,
    accessDenied: [],
    paymentRequired: false,
    counts: { day: 0, runs: 0, tokens: 0 },
  };
}

export function emptyAgentJournal(name: string): AgentJournal {
  return {
    name,
    withdrawn: false,
    signedAt: 0,
    paused: false,
    trigger: '',
    since: 0,
    counts: { day: 0, runs: 0, tokens: 0 },
    admittedSlots: 0,
    skippedSlots: 0,
    seq: 0,
    requested: false,
    passes: [],
    waiting: [],
    setAside: [],
    runTokens: 0,
    runs: [],
  };
}
