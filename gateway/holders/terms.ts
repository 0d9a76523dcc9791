import type { Definition } from '../../crds/agent.ts';
import type { Runtime } from '../../crds/harness.ts';
import type { Tier } from '../../crds/policy.ts';
import { parseQuantity } from '../../crds/quantity.ts';
import type { Consent } from '../api/consent.ts';
import type { HolderLimits } from '../api/state.ts';
import type { AgentJournal, Revision } from '../journal/state.ts';

/** What the cluster says about a holder. It is unsigned, so it can only hold them back. */
export interface Placement {
  paused: boolean;
  limits: HolderLimits;
}

/** What the harness, the holder and the cluster together allow. */
export class Terms {
  readonly holder: string;
  readonly runtime: Runtime;
  consent: Consent;
  placement: Placement;

  constructor(holder: string, runtime: Runtime, consent: Consent, placement: Placement) {
    this.holder = holder;
    this.runtime = runtime;
    this.consent = consent;
    this.placement = placement;
  }

  trusts(signer: string): boolean {
    return signer === this.holder || this.consent.publishers.some(({ key, agents }) => agents && key === signer);
  }

  /** Trust is asked anew each time, so a consent that drops a publisher stops what they signed. */
  inForce(agent: AgentJournal | undefined): Revision | undefined {
    const revision = agent?.revision;
    return revision && !agent.withdrawn && this.trusts(revision.signer) ? revision : undefined;
  }

  runsPerDay(definition: Definition): number {
    return lowest(this.runtime.limits.runsPerDay, this.placement.limits.runsPerDay, definition.limits.runsPerDay);
  }

  get holderTokensPerDay(): number {
    return lowest(this.runtime.limits.tokensPerDay, this.placement.limits.tokensPerDay);
  }

  get storageBytes(): number {
    return lowest(parseQuantity(this.runtime.limits.storage), this.placement.limits.storageBytes);
  }

  /** Without a definition, those of chat. */
  servers(definition?: Definition): string[] {
    return this.runtime.tools.map(({ name }) => name).filter((name) => definition?.tools?.includes(name) ?? true);
  }

  tiers(definition?: Definition): Tier[] {
    const tiers: Tier[] = [{ authority: 'harness', policy: this.runtime.policy }];
    if (this.consent.policy) tiers.push({ authority: 'holder', policy: this.consent.policy });
    if (definition) tiers.push({ authority: 'agent', policy: definition.policy });
    return tiers;
  }
}

function lowest(...limits: (number | undefined)[]): number {
  return Math.min(...limits.map((limit) => limit ?? Infinity));
}
