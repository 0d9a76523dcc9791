import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { clusterDown, clusterUp } from '../../cluster/cluster.ts';
import { canMakeNamespaces, initPid } from '../../cluster/namespaces.ts';
import { stateDir } from '../../cluster/paths.ts';
import { step } from '../../cluster/progress.ts';
import { currentImages, shareImages } from '../../images/images.ts';
import { Fleet } from './fleet.ts';

/** What trials share: the size of the run, and one installation at a time. */
export class Rig {
  readonly #scale: number;
  #open: { name: string; fleet: Promise<Fleet> } | undefined;
  #startedCluster = false;

  constructor(scale: number) {
    this.#scale = scale;
  }

  scaled(count: number): number {
    return Math.ceil(count * this.#scale);
  }

  /** Trials that give the same name get the same installation. The dense one has known no other trial's work. */
  async fleet(name: 'busy' | 'dense'): Promise<Fleet> {
    if (this.#open?.name !== name) {
      await this.#closeFleet(false);
      this.#open = { name, fleet: this.#install(`bench-${name}`) };
    }
    return this.#open.fleet;
  }

  async scratchDirectory(): Promise<{ path: string } & AsyncDisposable> {
    const path = await mkdtemp(join(stateDir, 'bench-'));
    return { path, [Symbol.asyncDispose]: () => rm(path, { recursive: true }) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // Removing the whole cluster is quicker than emptying it.
    await this.#closeFleet(this.#startedCluster || Boolean(process.env.KEEP));
    if (this.#startedCluster) await clusterDown();
  }

  async #closeFleet(keep: boolean): Promise<void> {
    const fleet = await this.#open?.fleet.catch(() => undefined);
    this.#open = undefined;
    if (fleet) await step(`Closing ${fleet.site.namespace}`, () => fleet.close({ keep })).catch(console.error);
  }

  async #install(namespace: string): Promise<Fleet> {
    const unfit = new Error("This row reads pods' processes, so it needs the cluster in Linux namespaces, not kind.");
    if (!(await canMakeNamespaces())) throw unfit;
    const wasRunning = await initPid();
    const cluster = await clusterUp();
    if (!cluster.driver.isolated) throw unfit;
    this.#startedCluster ||= !wasRunning;
    shareImages(await currentImages(cluster));
    return step(`Installing ${namespace}`, () => Fleet.install(namespace));
  }
}
