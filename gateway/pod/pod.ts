import { describeCandidate } from '../../egress/identity/attested.ts';
import type { PeerState } from '../../egress/proxy/peer-health.ts';
import { refusalOfRuntime } from '../api/consent.ts';
import type { Changes, Cursor } from '../api/control.ts';
import type { HolderPhase, PodState } from '../api/state.ts';
import type { OpenGrant } from '../holders/open-grant.ts';
import { PlacedHolder } from '../holders/placed-holder.ts';
import type { Placement } from '../holders/terms.ts';
import { Replicator } from '../siblings/replicator.ts';
import type { Subject } from './change-log.ts';
import type { Services } from './services.ts';

/** The holders of one pod, and the state that the operator mirrors. */
export class Pod {
  readonly services: Services;
  readonly placed = new Map<string, PlacedHolder>();
  readonly replicator: Replicator;
  #endDrain: (() => void) | undefined;

  constructor(services: Services) {
    this.services = services;
    this.replicator = new Replicator(services, this.placed);
  }

  get draining(): boolean {
    return this.#endDrain !== undefined;
  }

  drain(draining: boolean): void {
    if (draining === this.draining) return;
    this.#endDrain?.();
    this.#endDrain = draining ? this.services.pool.hold() : undefined;
    this.services.changes.mark();
  }

  async place(key: string, placement: Placement): Promise<void> {
    const known = this.placed.get(key);
    const cameBack = known?.phase === 'Moved' && (await this.services.volume.presenceOf(key)) === 'arrived';
    if (known && !cameBack) return known.place(placement);

    const holder = new PlacedHolder(this.services, key, await this.#takeUp(key), placement, () =>
      this.replicator.wake(),
    );
    if (this.placed.get(key) !== known) return this.place(key, placement);
    holder.reclaiming = true;
    this.placed.set(key, holder);
    this.services.changes.mark(key);
    await this.replicator.sync();
  }

  async release(key: string): Promise<void> {
    const holder = this.placed.get(key);
    const moved = holder ? holder.phase === 'Moved' : (await this.services.volume.presenceOf(key)) === 'moved';
    this.placed.delete(key);
    await holder?.release();
    this.services.changes.mark(key);
    if (!moved) await this.replicator.forget(key);
  }

  notePeerVerdict({ name: peer, verdict, identity }: PeerState): void {
    this.services.events.add('PeerVerdict', undefined, verdict);
    for (const { consented } of this.placed.values())
      consented?.journal.note([], [{ kind: 'peer', peer, verdict, identity }]);
    this.services.changes.mark();
  }

  async checkUpgrade(initdata: string, signature: string) {
    const candidate = await describeCandidate(initdata, signature);
    const grants = [...this.placed.values()].flatMap(({ grant }) => grant ?? []);
    const copies = this.replicator.copies.all();
    const refuses = ({ consent }: OpenGrant) => refusalOfRuntime(consent, candidate) !== undefined;
    return {
      lockedOut: grants.filter(refuses).length,
      peersLost: await this.services.peers.wouldLose(candidate),
      copies: copies.map(({ holder }) => holder),
      copiesLockedOut: copies.filter(refuses).map(({ holder }) => holder),
    };
  }

  async state(): Promise<PodState> {
    const { attester, changes, counters, peers, pool, volume } = this.services;
    const { totalBytes, freeBytes } = await volume.usage();
    const phases = [...this.placed.values()].flatMap(({ consented }) => consented?.runs.phases() ?? []);
    const running = phases.filter((phase) => phase === 'Running').length;
    return {
      boot: changes.boot,
      identity: attester.identity,
      draining: this.draining,
      collateralExpiresAt: attester.collateralExpiresAt(),
      workers: pool.awake(),
      running,
      queued: phases.length - running,
      copies: this.replicator.copies.size,
      disk: { usedBytes: totalBytes - freeBytes, totalBytes },
      peers: peers.states().map(({ upstream, reason, ...state }) => state),
      counters,
    };
  }

  async changesAfter(after: Cursor | undefined): Promise<Changes> {
    const pod = await this.state();
    const { changes } = this.services;
    const subjects = changes.since(after);
    const result: Changes = { cursor: changes.cursor, reset: !subjects, pod, holders: [], agents: [], gone: [] };
    for (const { holder, agent } of subjects ?? this.#everySubject()) {
      const placed = this.placed.get(holder);
      const state = agent === undefined ? undefined : placed?.consented?.agentState(agent);
      if (state) result.agents.push(state);
      else if (placed && agent === undefined) result.holders.push(placed.state());
      else result.gone.push({ holder, agent });
    }
    return result;
  }

  /** Leaves each sibling with the newest heads, and every folder locked. */
  async close(): Promise<void> {
    const lost = { outcome: 'Lost', reason: 'PodRestarted' } as const;
    await Promise.all(
      [...this.placed.values()]
        .filter(({ consented }) => consented)
        .map((holder) => holder.suspend('AwaitingWallet', lost)),
    );
    await this.replicator.sync();
    this.replicator.close();
  }

  #everySubject(): Subject[] {
    return [...this.placed].flatMap(([holder, { consented }]) => [
      { holder },
      ...(consented?.agentIds() ?? []).map((agent) => ({ holder, agent })),
    ]);
  }

  async #takeUp(key: string): Promise<HolderPhase> {
    const { volume } = this.services;
    switch (await volume.presenceOf(key)) {
      case 'absent':
        return 'AwaitingConsent';
      case 'moved':
        return 'Moved';
      case 'frozen':
        // A move that a restart cut short. No tombstone was written, so the target's copy is not in use.
        await volume.thaw(key);
        return 'AwaitingWallet';
      case 'arrived':
        await volume.adopt(key);
        return 'AwaitingWallet';
      case 'present':
        return 'AwaitingWallet';
    }
  }
}
