import type { HolderStatus } from '../../crds/status.ts';
import { statusOf } from '../kit/status-writer.ts';
import type { Outcome } from '../kit/work-queue.ts';
import { postJson } from '../post-json.ts';
import type { World } from '../world.ts';
import { standingOf } from './standing.ts';

/** Tells a webhook that a holder has something to answer, at least once for each ask. The operator knows no more. */
export class AskNotices {
  /** Status has this too, a moment later, and carries it over to the next leader. */
  readonly announced = new Map<string, number>();
  readonly #url: string | undefined;
  readonly #world: World;

  constructor(url: string | undefined, world: World) {
    this.#url = url;
    this.#world = world;
  }

  async announce(key: string): Promise<Outcome> {
    const holder = this.#world.caches.holders.get(key);
    if (!holder || !this.#url) return void this.announced.delete(key);
    const { state, obstacle } = standingOf(holder, this.#world);
    if (!state) return obstacle ? undefined : 'retry';
    if (state.phase !== 'Consented') return;

    const { namespace, name } = holder;
    const { asksRaised, openAsks } = state;
    const announced = this.announced.get(key) ?? statusOf<HolderStatus>(holder).announcedAsks ?? 0;
    if (asksRaised > announced && openAsks > 0) {
      const url = this.#url.replaceAll('{namespace}', namespace).replaceAll('{holder}', name);
      const text = `${name} has ${openAsks} open ${openAsks === 1 ? 'ask' : 'asks'} in Holdfast.`;
      await postJson('ask webhook', url, { namespace, holder: name, openAsks, text });
    }
    if (asksRaised !== announced) this.announced.set(key, asksRaised);
  }
}
