import pLimit from 'p-limit';
import type { HolderStatus } from '../../crds/status.ts';
import type { HolderState } from '../../gateway/api/state.ts';
import { agentGroupOf } from '../cache/agent-view.ts';
import type { HarnessView } from '../cache/harness-view.ts';
import type { HolderView } from '../cache/holder-view.ts';
import { keyOf } from '../kit/resource.ts';
import { statusOf } from '../kit/status-writer.ts';
import type { Outcome } from '../kit/work-queue.ts';
import { ordinalIn } from '../names.ts';
import type { PodLink } from '../pods/pod-link.ts';
import type { World } from '../world.ts';
import { advanceMove, leave } from './move.ts';
import { claimAt, placementsOf, record, searchForFolder, vacanciesIn } from './placement.ts';
import { mirrorPrivateAgents } from './private-mirrors.ts';
import { purge } from './purge.ts';
import { isCurrent } from './standing.ts';

const WAIT_FOR_ROOM_MS = 5_000;
const WITHOUT_FOLDER = new Set<HolderState['phase']>(['AwaitingConsent', 'FolderMissing', 'Moved']);

export class HolderReconciler {
  readonly #world: World;
  readonly #notes = new Map<string, { moveOrderedAt?: number }>();
  /** Seats are counted and then taken, so two holders must not choose at once. */
  readonly #seat = pLimit(1);

  constructor(world: World) {
    this.#world = world;
  }

  async reconcile(key: string): Promise<Outcome> {
    const world = this.#world;
    const holder = world.caches.holders.get(key);
    const harness = holder && world.caches.harnesses.get(holder.harnessKey);
    if (!holder || !harness || harness.deleting || world.holderOfFolder(holder.folderKey) !== holder) {
      return void this.#notes.delete(key);
    }

    const placements = placementsOf(holder, world);
    const [home, ...leftovers] = placements;
    if (holder.purge) return void (await purge(holder, placements, world));
    if (!home) return this.#place(holder, harness);

    const link = world.linkTo(holder.harnessKey, home.ordinal);
    if (!link?.serving) return;
    const state = await introduce(holder, link);
    if (state.reclaiming && state.phase !== 'Consented') return;

    if (WITHOUT_FOLDER.has(state.phase) && home.to === undefined) {
      const claim = await searchForFolder(holder, world);
      if (claim && claim.uid !== home.claim.uid)
        return void (await record(holder, claim, { epoch: home.epoch + 1 }, world));
    }
    if (state.phase === 'Consented' && !state.movingTo) await this.#matchAgents(holder, link);
    if (leftovers.length > 0) {
      for (const leftover of leftovers) await leave(holder, leftover, world);
      return;
    }
    const notes = this.#notes.get(key) ?? {};
    this.#notes.set(key, notes);
    return advanceMove({ holder, harness, home, link, state }, notes, this.#seat, world);
  }

  async #place(holder: HolderView, harness: HarnessView): Promise<Outcome> {
    const world = this.#world;
    const found = await searchForFolder(holder, world);
    return this.#seat(async () => {
      const vacancies = vacanciesIn(harness, world);
      // Status names a pod if its claim was deleted. A backup of that volume will come back under the same name.
      const wanted = ordinalIn(holder.moveTo ?? statusOf<HolderStatus>(holder).pod ?? '', harness.name);
      const ordinal = vacancies.find((each) => each === wanted) ?? vacancies[0];
      const claim = found ?? (ordinal === undefined ? undefined : claimAt(holder.harnessKey, ordinal, world));
      if (!claim) return ordinal === undefined ? { at: Date.now() + WAIT_FOR_ROOM_MS } : 'retry';
      await record(holder, claim, { epoch: 1 }, world);
      return undefined;
    });
  }

  async #matchAgents(holder: HolderView, link: PodLink): Promise<void> {
    const { agents } = this.#world.caches;
    const states = link.mirror.agentsOf(holder.publicKey);
    const strays = states.filter(
      (state) =>
        !state.private &&
        (state.schedule ?? state.offer) &&
        agents.group(agentGroupOf(keyOf(holder), state.id)).length === 0,
    );
    await Promise.all(
      strays.map(({ id }) => link.order({ type: 'withdrawAgent', holder: holder.publicKey, agent: id })),
    );
    await mirrorPrivateAgents(holder, states, this.#world);
  }
}

async function introduce(holder: HolderView, link: PodLink): Promise<HolderState> {
  const { publicKey, paused, limits } = holder;
  const known = link.mirror.holders.get(publicKey);
  if (known && isCurrent(known, holder)) return known;
  await link.order({ type: 'placeHolder', holder: publicKey, paused, limits });
  const state = link.mirror.holders.get(publicKey);
  if (!state) throw new Error(`Pod ${link.pod.name} does not report the holder that it was given.`);
  return state;
}
