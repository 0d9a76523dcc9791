import { describeCandidate } from '../../egress/identity/attested.ts';
import type { PeerState } from '../../egress/proxy/peer-health.ts';
import { refusalOfRuntime } from '../api/consent.ts';
import type { Changes, Cursor } from '../api/control.ts';
import type { HolderPhase, PodState } from '../api/state.ts';
import type { OpenGrant } from '../holders/open-grant.ts';
import { PlacedHolder } from '../holders/placed-holder.ts';
import type { Placement } from '../holders/terms.ts';
import type { Link } from '../siblings/link.ts';
import { moveHolder } from '../siblings/move.ts';
import { Replicator } from '../siblings/replicator.ts';
import type { Subject } from './change-log.ts';
import type { Services } from './services.ts';

/** The holders of one pod, and the state that the operator mirrors. */
export class Pod {
  readonly services: Services;
  readonly placed = new Map<string, PlacedHolder>();
  readonly replicator: Replicator;
  readonly #turns = new Map<string, Promise<unknown>>();
  readonly #moves = new Map<string, { callOff: AbortController; done: Promise<void> }>();
  #endDrain: (() => void) | undefined;
  #stopping = false;

  constructor(services: Services) {
    this.services = services;
    this.replicator = new Replicator(services, this.placed);
  }

  get draining(): boolean {
    return this.#endDrain !== undefined;
  }

  drain(draining: boolean): void {
    if (draining === this.draining || this.#stopping) return;
    this.#endDrain?.();
    this.#endDrain = draining ? this.services.pool.hold() : undefined;
    this.services.changes.mark();
  }

  /** Once the process is stopping, no command may start runs again. */
  drainForGood(): void {
    this.drain(true);
    this.#stopping = true;
  }

  setLedgerSink(present: boolean): void {
    this.services.hasLedgerSink = present;
    for (const { consented } of this.placed.values()) consented?.checkLimits();
  }

  async place(key: string, placement: Placement): Promise<void> {
    const isNew = await this.#inTurn(key, async () => {
      const known = this.placed.get(key);
      const cameBack = known?.phase === 'Moved' && (await this.services.volume.presenceOf(key)) === 'arrived';
      if (known && !cameBack) {
        known.place(placement);
        return false;
      }
      const phase = await this.#takeUp(key);
      const holder = new PlacedHolder(this.services, key, phase, placement, () => this.replicator.wake());
      holder.reclaiming = true;
      this.placed.set(key, holder);
      this.services.changes.mark(key);
      return true;
    });
    if (isNew) await this.replicator.sync();
  }

  release(key: string, livesElsewhere: boolean): Promise<void> {
    return this.#inTurn(key, async () => {
      const holder = this.placed.get(key);
      this.placed.delete(key);
      await Promise.all([holder?.release(), this.#callOffMove(key)]);
      this.services.changes.mark(key);
      if (!livesElsewhere) await this.replicator.forget(key);
    });
  }

  /** False if the holder is placed, and nothing was destroyed. */
  purge(key: string): Promise<boolean> {
    return this.#inTurn(key, async () => {
      if (this.placed.has(key)) return false;
      await this.services.volume.purge(key);
      return true;
    });
  }

  /** Goes on in the background. The holder's state says how it ends. */
  move(holder: PlacedHolder, target: Link): void {
    if (this.#stopping || this.#moves.has(holder.key) || holder.phase === 'Moved') return;
    const callOff = new AbortController();
    const done = moveHolder(this.services, holder, target, callOff.signal).finally(() =>
      this.#moves.delete(holder.key),
    );
    this.#moves.set(holder.key, { callOff, done });
  }

  notePeerVerdict({ name: peer, verdict, identity }: PeerState): void {
    this.services.events.add('PeerVerdict', undefined, `${verdict} (${peer})`);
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
    await Promise.all([...this.placed].flatMap(([key, holder]) => [holder.shutDown(), this.#callOffMove(key)]));
    await this.replicator.sync();
    this.replicator.close();
  }

  /** Requests overlap. A holder placed while their release is still writing would have the record open twice. */
  #inTurn<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(key) ?? Promise.resolve()).then(work);
    const turn: Promise<unknown> = Promise.allSettled([result]).then(
      () => this.#turns.get(key) === turn && this.#turns.delete(key),
    );
    this.#turns.set(key, turn);
    return result;
  }

  async #callOffMove(key: string): Promise<void> {
    const move = this.#moves.get(key);
    move?.callOff.abort();
    await move?.done;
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
