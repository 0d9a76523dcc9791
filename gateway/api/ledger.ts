// What the ledger says. ledger-line.ts has the form in which it is stored and shipped.
import type { LedgerHead } from './ids.ts';

export type Authority = 'harness' | 'holder' | 'agent';

/** Keep each event under `MAX_EVENT_BYTES` of JSON. Only a decision's `args` are cut to fit. */
export type LedgerEvent =
  | {
      kind: 'decision';
      /** Absent in chat. */
      agent?: string | undefined;
      run?: string | undefined;
      tool: string;
      args: unknown;
      unattended: boolean;
      /** What policy said. */
      verdict: 'allow' | 'ask' | 'deny';
      /** Whether the call went ahead. */
      allowed: boolean;
      rule: string | null;
      authority: Authority;
      policyDigest: string;
      /** The ask that this call raised, or whose approval it used. */
      ask?: string | undefined;
    }
  | {
      kind: 'run';
      agent: string;
      run: string;
      /** `Started`, or the outcome. */
      phase: string;
      definitionDigest?: string | undefined;
      slot?: unknown;
      tokens?: number | undefined;
      reason?: string | undefined;
    }
  | {
      kind: 'consent';
      action: 'given' | 'restored' | 'revoked' | 'expired' | 'restoreAccepted';
      /** Of the runtime that holds the key. */
      identity?: string | undefined;
      policyDigest?: string | undefined;
      expiresAt?: number | undefined;
    }
  | {
      kind: 'definition';
      action: 'accepted' | 'refused' | 'removed';
      /** One of these two is set. */
      agent?: string | undefined;
      skill?: string | undefined;
      digest?: string | undefined;
      signer?: string | undefined;
      reason?: string | undefined;
    }
  | { kind: 'peer'; peer: string; verdict: string; identity?: string | undefined }
  | {
      kind: 'ask';
      ask: string;
      action: 'raised' | 'approved' | 'denied' | 'withdrawn';
      /** The kind of ask. */
      about: string;
      agent?: string | undefined;
      tool?: string | undefined;
    };

export const ledgerKinds = ['decision', 'run', 'consent', 'definition', 'peer', 'ask'] as const;

export const MAX_EVENT_BYTES = 16 * 1024;

/** A decrypted entry. `at` is the pod's clock, in epoch milliseconds. */
export type LedgerEntry = LedgerHead & { holder: string; at: number } & LedgerEvent;

/** The head of a ledger with no entries. */
export const EMPTY_HEAD: Readonly<LedgerHead> = { seq: 0, hash: '' };
