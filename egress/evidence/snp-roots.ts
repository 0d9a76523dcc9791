import type { SnpGeneration } from './tcb.ts';

export interface SnpRoot {
  platform: 'snp' | 'simulated';
  generation: SnpGeneration;
}

/** By the SHA-256 of the certificate's DER. */
export type SnpRoots = ReadonlyMap<string, SnpRoot>;

export const snpRoots: SnpRoots = new Map([
  ['69d063b45344d26a2e94e1f4210de49ef555308287d4c174445c95639a540bcd', { platform: 'snp', generation: 'milan' }],
  ['4c6598d19c18719c5dfd4a7d335f674e5bfe1d8f800cea2cf270c10d103db2f1', { platform: 'snp', generation: 'genoa' }],
  ['1f084161a44bb6d93778a904877d4819cafa5d05ef4193b2ded9dd9c73dd3f6a', { platform: 'snp', generation: 'turin' }],
  // Everyone has this root's key: see simulated-platform.ts.
  ['6a58774b66da4612d2e67815a4241f9c7ed31d588337af6b23861fd738146d3e', { platform: 'simulated', generation: 'genoa' }],
]);
