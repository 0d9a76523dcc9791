import type { Policy } from '../../crds/policy.ts';
import { meetsMinimum, minimumOf } from '../../egress/evidence/tcb.ts';
import type { Attested } from '../../egress/identity/attested.ts';
import { checkPin } from '../../egress/identity/pin.ts';
import type { Consent } from '../../gateway/api/consent.ts';
import type { Overview } from '../../gateway/api/holder.ts';
import { Refusal, UsageError } from '../failure.ts';
import type { Terms } from './grant.ts';

const MAX_ENTRIES = 16;

/** What the holder asks to change. Whatever is left out stays as it was last time. */
export interface Wishes {
  publisher?: string[];
  runtimePublisher?: string[];
  agentPublisher?: string[];
  dropPublisher?: string[];
  nextIdentity?: string[];
  minSerial?: number;
  minTcb?: Consent['minTcb'];
  policy?: Policy;
}

export type Trust = Pick<Terms, 'identities' | 'publishers' | 'minSerial' | 'minTcb' | 'policy'>;

export function chooseTrust(pod: Attested, wishes: Wishes, earlier: Trust | undefined): Trust {
  const publishers = choosePublishers(wishes, earlier?.publishers ?? []);
  // After an upgrade the identities before it are dropped, so that the cluster cannot go back to one.
  const kept = earlier?.identities[0] === pod.identity ? earlier.identities : [];
  const identities = [...new Set([pod.identity, ...kept, ...(wishes.nextIdentity ?? [])])];
  if (identities.length > MAX_ENTRIES || publishers.length > MAX_ENTRIES) {
    throw new UsageError(
      `A consent names at most ${MAX_ENTRIES} identities and ${MAX_ENTRIES} publishers. Start again with --reset.`,
    );
  }
  return {
    identities,
    publishers,
    minSerial: wishes.minSerial ?? chooseMinSerial(pod, publishers, earlier),
    minTcb: chooseMinTcb(pod, wishes.minTcb, earlier?.minTcb),
    policy: wishes.policy ?? earlier?.policy,
  };
}

/** The consent in force, if another copy of the wallet gave it after the one that this copy knows. */
export function laterConsent({ consent }: Overview, known: Consent | undefined): Consent | undefined {
  return consent && consent.issuedAt > (known?.issuedAt ?? 0) ? consent : undefined;
}

/**
 * With nobody reading, genuine hardware is not enough: the cluster can run any image on it.
 * A simulated pod could claim any identity, so naming one would add nothing.
 */
export function requireVouchedFor(
  pod: Attested,
  { harness, publishers }: Pick<Terms, 'harness' | 'publishers'>,
  earlier: Trust | undefined,
): void {
  const signers = publishers.filter(({ runtimes }) => runtimes).map(({ key }) => key);
  const pin = { role: 'runtime', name: harness, identities: earlier?.identities, publishers: signers } as const;
  if (pod.platform === 'simulated' || !checkPin(pod, { ...pin, platformClass: 'hardware' })) return;
  throw new Refusal(
    'Nothing that you named vouches for this runtime, so no key was sent. Add --identity or --publisher, or leave out --yes.',
  );
}

function choosePublishers(wishes: Wishes, earlier: Consent['publishers']): Consent['publishers'] {
  const { publisher = [], runtimePublisher = [], agentPublisher = [], dropPublisher = [] } = wishes;
  const stranger = dropPublisher.find((key) => !earlier.some((known) => known.key === key));
  if (stranger) throw new UsageError(`--drop-publisher: your consent does not name ${stranger}.`);
  const named = new Set([...publisher, ...runtimePublisher, ...agentPublisher]);
  return [
    ...earlier.filter(({ key }) => !named.has(key) && !dropPublisher.includes(key)),
    ...[...named].map((key) => ({
      key,
      runtimes: publisher.includes(key) || runtimePublisher.includes(key),
      agents: publisher.includes(key) || agentPublisher.includes(key),
    })),
  ];
}

function chooseMinSerial(
  { signature }: Attested,
  publishers: Consent['publishers'],
  earlier: Trust | undefined,
): number {
  const trusts = (key: string) => publishers.some((publisher) => publisher.runtimes && publisher.key === key);
  const floor = earlier?.publishers.some(({ key, runtimes }) => runtimes && trusts(key)) ? earlier.minSerial : 0;
  if (!signature || !trusts(signature.publisher)) return floor;
  if (signature.serial >= floor) return signature.serial;
  throw new Refusal(
    `This runtime has serial ${signature.serial}, older than the ${floor} that you accepted before. To go back to it, pass --min-serial ${signature.serial}.`,
  );
}

function chooseMinTcb(pod: Attested, wished: Consent['minTcb'], earlier: Consent['minTcb']): Consent['minTcb'] {
  if (pod.platform === 'simulated') return wished;
  const seen = minimumOf(pod.tcb);
  if (!meetsMinimum(pod.tcb, wished ?? earlier ?? {})) {
    throw new Refusal(
      `This pod's firmware is older than your minimum. To accept it, pass --min-tcb '${JSON.stringify(seen)}'.`,
    );
  }
  return wished ?? { ...earlier, ...seen, ...(seen.snp && { snp: { ...earlier?.snp, ...seen.snp } }) };
}
