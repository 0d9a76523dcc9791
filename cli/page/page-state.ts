// What the wallet's page is told. It does no checking of its own, and shows all of this as text.
import type { AgentView } from '../holder/agent-view.ts';
import type { AskView } from '../holder/ask-view.ts';
import type { Facts } from '../wallet/enrolment.ts';

export interface PeerView {
  role: 'model' | 'tool';
  name: string;
  reachable: boolean;
  verified: boolean;
  verdict: string;
  identity: string | undefined;
  upstream: string;
  leavesVm: boolean;
}

export interface PodView {
  /** Why nothing runs, unless the consent is in force. */
  problem: string | undefined;
  simulatedWarning: string | undefined;
  identity: string;
  signature: { publisher: string; serial: number } | undefined;
  runtime: Facts;
  terms: Facts;
  plugins: { digest: string; summary: string; routine: string[]; chat: string[] };
  peers: PeerView[];
  consentExpiresAt: number;
  folderLocked: boolean;
  storageFull: boolean;
  tokensToday: number;
  tokensPerDay: number | undefined;
  ledgerSeq: number;
  agents: (AgentView & { explanation: string; tokensPerDay: number | undefined })[];
  asks: AskView[];
}

export interface PageState {
  harness: string;
  publicKey: string;
  chatUrl: string;
  /** Set while the pod cannot be reached. `pod` is then what was last seen. */
  failure: string | undefined;
  pod: PodView | undefined;
}

export interface LedgerView {
  /** Newest first. */
  entries: { seq: number; at: number; kind: string; text: string; refused: boolean; detail: string }[];
  problems: string[];
}
