import { hash } from 'node:crypto';
import * as z from 'zod';

export const publicKeySchema = z.string().regex(/^ed25519:[\w-]{43}$/);
export const digestSchema = z.string().regex(/^[0-9a-f]{64}$/);
export const agentIdSchema = z.string().regex(/^[0-9a-f]{20}$/);
/** Epoch milliseconds. */
export const timeSchema = z.number().int().nonnegative();
export const countSchema = z.number().int().nonnegative();
export const ledgerHeadSchema = z.object({ seq: countSchema, hash: z.string().max(64) });
export type LedgerHead = z.infer<typeof ledgerHeadSchema>;

/** How the control API names an agent that the cluster declared. A private agent's id is keyed, so it cannot be guessed. */
export function agentIdOf(name: string): string {
  return hash('sha256', `agent\0${name}`).slice(0, 20);
}

/** Tells the operator whether the pod has already judged this very definition and signature. */
export function offerOf(digest: string, signature: string): string {
  return hash('sha256', `${digest}\0${signature}`).slice(0, 20);
}
