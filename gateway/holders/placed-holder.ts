import pLimit from 'p-limit';
import { policyDigest } from '../../crds/policy.ts';
import type { LedgerHead } from '../api/ids.ts';
import type { LedgerEvent } from '../api/ledger.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import type { HolderPhase, HolderState } from '../api/state.ts';
import type { JournalRecord } from '../journal/journal.ts';
import type { Services } from '../pod/services.ts';
import { RecordDamaged, RecordTooNew } from '../record/errors.ts';
import type { Ending } from '../runs/routine-worker.ts';
import { ConsentedHolder } from './consented-holder.ts';
import type { OpenGrant } from './open-grant.ts';
import { openRecord } from './open-record.ts';
import { Terms, type Placement } from './terms.ts';

export interface ConsentRequest {
  from: 'wallet' | 'sibling';
  /** The wallet's one-time request for a new folder. */
  endorsement?: string | undefined;
  acceptRestore?: boolean;
}

const CONSENT_ENDED: Ending = { outcome: 'Cancelled', reason: 'ConsentEnded' };

/** A holder whose home is this pod, with or without their consent. */
export class PlacedHolder {
  readonly key: string;
  phase: HolderPhase;
  consented: ConsentedHolder | undefined;
  /** Kept by the replicator. */
  copy: HolderState['copy'];
  reclaiming = false;
  move: Pick<HolderState, 'movingTo' | 'moveFailed'> = {};
  readonly #pod: Services;
  readonly #onGrant: () => void;
  readonly #serial = pLimit(1);
  #placement: Placement;
  #grant: OpenGrant | undefined;
  /** A head that the record lacks. It stands until the wallet accepts the restore. */
  #missedHead: LedgerHead | undefined;
  #consentFloor = 0;
  /** The pod has let go of this holder, so a consent that was already on its way must open nothing. */
  #retired = false;

  constructor(pod: Services, key: string, phase: HolderPhase, placement: Placement, onGrant: () => void) {
    this.#pod = pod;
    this.key = key;
    this.phase = phase;
    this.#placement = placement;
    this.#onGrant = onGrant;
  }

  /** What a sibling should hold, with the newest head known. */
  get grant(): OpenGrant | undefined {
    if (!this.#grant) return undefined;
    const ledgerHead = this.#missedHead ?? this.consented?.journal.record.ledger.head ?? this.#grant.grant.ledgerHead;
    return { ...this.#grant, grant: { ...this.#grant.grant, ledgerHead } };
  }

  place(placement: Placement): void {
    this.#placement = placement;
    if (this.consented) this.consented.terms.placement = placement;
    this.consented?.termsChanged();
    this.#pod.changes.mark(this.key);
  }

  require(): ConsentedHolder {
    if (this.consented) return this.consented;
    if (this.reclaiming && this.phase === 'AwaitingWallet') {
      throw new GatewayRefusal(this.phase, 'The pod has just restarted. Try again shortly.');
    }
    const advice = this.phase === 'RolledBack' ? 'holdfast consent --accept-restore' : 'holdfast consent';
    throw new GatewayRefusal(
      this.phase,
      this.#away
        ? 'Your folder is moving to another pod. Try again shortly.'
        : `Your folder is not open (${this.phase}). Run: ${advice}`,
    );
  }

  consent(opened: OpenGrant, request: ConsentRequest): Promise<void> {
    return this.#serial(async () => {
      this.#requireAtHome();
      try {
        await this.#consent(opened, request);
      } catch (error) {
        if (error instanceof RecordDamaged) await this.#close('RecordDamaged', CONSENT_ENDED);
        if (error instanceof RecordTooNew) await this.#close('RecordTooNew', CONSENT_ENDED);
        if (error instanceof GatewayRefusal && error.reason === 'FolderMissing') this.#enter('FolderMissing');
        throw error;
      }
    });
  }

  /** A head that the wallet has seen. */
  witness(head: LedgerHead): Promise<void> {
    return this.#serial(async () => {
      if (this.consented && !(await this.consented.journal.record.ledger.contains(head))) await this.#rollBack(head);
    });
  }

  /** Voids every consent issued up to `at`. Resolves with the last head. */
  revoke(at: number): Promise<LedgerHead | undefined> {
    return this.#serial(async () => {
      // The record is out of reach, and the new home may have the consent already: a yes would be false.
      this.#requireAtHome();
      const floor = Math.max(at, this.#grant?.consent.issuedAt ?? 0) + 1;
      this.#consentFloor = Math.max(this.#consentFloor, floor);
      const journal = this.consented?.journal;
      // Not awaited: a disk that refuses the write must not keep the key alive.
      journal?.note([{ type: 'consentFloor', floor }], [{ kind: 'consent', action: 'revoked' }]);
      await this.#drop('Revoked', CONSENT_ENDED);
      return journal?.record.ledger.head;
    });
  }

  expire(): Promise<void> {
    return this.#serial(async () => {
      if (!this.#grant || this.#grant.consent.expiresAt > Date.now()) return;
      this.consented?.journal.note([], [{ kind: 'consent', action: 'expired' }]);
      await this.#drop('ConsentExpired', CONSENT_ENDED);
    });
  }

  /** For good: closes the record and the folder, and forgets the key. */
  release(): Promise<void> {
    this.#retired = true;
    return this.#serial(() => this.#drop('AwaitingWallet', CONSENT_ENDED));
  }

  /** For good, too, but the grant stays so that a sibling can be given the last head. */
  shutDown(): Promise<void> {
    this.#retired = true;
    return this.#serial(async () => {
      if (this.consented) await this.#close('AwaitingWallet', { outcome: 'Lost', reason: 'PodRestarted' });
    });
  }

  /** The last step of a move. */
  movedAway(): void {
    this.#grant = undefined;
    this.#enter('Moved');
  }

  /** The next folder has no history to be held against. */
  destroyFolder(): Promise<void> {
    return this.#serial(async () => {
      this.#requireAtHome();
      await this.#drop('Revoked', CONSENT_ENDED);
      await this.#pod.volume.purge(this.key);
      this.#missedHead = undefined;
      this.#enter('AwaitingConsent');
    });
  }

  /** Closes the record and the folder, and keeps the grant. With no ending, started runs finish first. */
  suspend(phase: HolderPhase, ending?: Ending): Promise<void> {
    // Outside the queue: a revocation must not wait behind a run that is being left to finish.
    const finishing = ending ? undefined : this.consented?.runs.close();
    return Promise.resolve(finishing).then(() => this.#serial(() => this.#close(phase, ending)));
  }

  state(): HolderState {
    const { consented } = this;
    const journal = consented?.journal.state;
    const ledger = consented?.journal.record.ledger;
    return {
      holder: this.key,
      phase: this.phase,
      ...this.#placement,
      consentExpiresAt: this.#grant?.consent.expiresAt,
      copy: this.#grant && this.copy,
      reclaiming: this.reclaiming,
      ...this.move,
      folderLocked: consented?.folder.locked ?? true,
      workers: this.#pod.pool.awake(this.key),
      storageFull: consented?.runs.storageFull ?? false,
      day: journal?.counts.day ?? 0,
      tokensToday: journal?.counts.tokens ?? 0,
      openAsks: journal?.asks.length ?? 0,
      asksRaised: journal?.asksRaised ?? 0,
      ledger: ledger && { head: ledger.head, shipped: ledger.shipped },
    };
  }

  get #away(): boolean {
    return this.phase === 'Moving' || this.phase === 'Moved';
  }

  #requireAtHome(): void {
    if (this.#retired) throw notPlaced();
    if (this.#away) this.require();
  }

  async #consent(opened: OpenGrant, { from, endorsement, acceptRestore }: ConsentRequest): Promise<void> {
    const pod = this.#pod;
    const { consent } = opened;
    if (this.consented && this.consented.terms.consent.folderKeyDigest !== consent.folderKeyDigest) {
      throw new GatewayRefusal('WrongFolderKey', 'This key does not open your folder. Use the wallet that made it.');
    }
    const terms = this.consented?.terms ?? new Terms(this.key, pod.runtime, consent, this.#placement);
    const fresh = this.consented ? undefined : await openRecord(pod, opened, terms.storageBytes, endorsement);
    const record = fresh?.record ?? this.require().journal.record;

    let missed: LedgerHead | undefined;
    try {
      if (consent.issuedAt < Math.max(this.#consentFloor, record.state.consentFloor)) {
        throw new GatewayRefusal(
          'Superseded',
          "A later consent or a revocation has replaced this one. Check your machine's clock.",
        );
      }
      missed = await newestMissing(record, [opened.grant.ledgerHead, this.#missedHead]);
      if (missed && acceptRestore) await record.ledger.continueAfter(missed);
    } catch (error) {
      await Promise.all([fresh?.folder.close(), fresh?.record.close()]);
      throw error;
    }

    this.#grant = opened;
    if (missed && !acceptRestore) {
      await Promise.all([fresh?.folder.close(), fresh?.record.close()]);
      return this.#rollBack(missed);
    }
    this.#missedHead = undefined;
    terms.consent = consent;
    terms.placement = this.#placement;
    const holder = fresh ? new ConsentedHolder(pod, terms, record, fresh.folder, this.#onGrant) : this.require();
    const action = missed ? 'restoreAccepted' : from === 'wallet' ? 'given' : 'restored';
    const recorded = holder.journal.commit(
      [{ type: 'consentFloor', floor: consent.issuedAt }],
      this.#entries(opened, action),
    );
    for (const id of holder.definitions.verdicts.keys()) holder.outdateOffer(id);
    this.consented = holder;
    if (fresh) holder.start();
    else holder.termsChanged();
    this.#enter('Consented');
    await recorded;
  }

  #entries({ consent }: OpenGrant, action: Extract<LedgerEvent, { kind: 'consent' }>['action']): LedgerEvent[] {
    const { attester, peers } = this.#pod;
    const judged = peers.states().filter(({ verdict }) => verdict !== 'NotAttempted');
    return [
      {
        kind: 'consent',
        action,
        identity: attester.identity,
        policyDigest: consent.policy && policyDigest(consent.policy),
        expiresAt: consent.expiresAt,
      },
      ...judged.map(({ name: peer, verdict, identity }) => ({ kind: 'peer', peer, verdict, identity }) as const),
    ];
  }

  async #rollBack(head: LedgerHead): Promise<void> {
    this.#missedHead = head;
    await this.#close('RolledBack', CONSENT_ENDED);
  }

  async #drop(phase: HolderPhase, ending: Ending): Promise<void> {
    this.#grant = undefined;
    // Only the move itself may end these phases, or the folder would stay frozen.
    await this.#close(this.#away ? this.phase : phase, ending);
  }

  async #close(phase: HolderPhase, ending?: Ending): Promise<void> {
    const { consented } = this;
    const rememberHead = () => {
      if (consented && this.#grant) this.#grant.grant.ledgerHead = consented.journal.record.ledger.head;
    };
    // Closing takes seconds, in which the sibling must not be sent the head that came with the consent.
    rememberHead();
    this.consented = undefined;
    await consented?.close(ending);
    rememberHead();
    this.#enter(phase);
  }

  #enter(phase: HolderPhase): void {
    if (phase !== this.phase) this.#pod.events.add(phase, this.key);
    this.phase = phase;
    this.#pod.changes.mark(this.key);
    this.#onGrant();
  }
}

export function notPlaced(): GatewayRefusal {
  return new GatewayRefusal(
    'NotPlaced',
    'This pod is not home to your key. If it has just restarted, try again shortly; otherwise ask the platform team to apply your Holder.',
  );
}

async function newestMissing(
  record: JournalRecord,
  heads: (LedgerHead | undefined)[],
): Promise<LedgerHead | undefined> {
  const known = heads.filter((head) => head !== undefined).sort((a, b) => b.seq - a.seq);
  for (const head of known) if (!(await record.ledger.contains(head))) return head;
  return undefined;
}
