import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { AttestationError } from '../../egress/evidence/attestation-error.ts';
import type { Candidate } from '../../egress/identity/attested.ts';
import { refusalOfRuntime, type Grant } from '../api/consent.ts';
import type { Sibling } from '../api/control.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import { openGrant, type OpenGrant } from '../holders/open-grant.ts';
import type { PlacedHolder } from '../holders/placed-holder.ts';
import type { Services } from '../pod/services.ts';
import { WrongFolderKey } from '../record/errors.ts';
import { Copies } from './copies.ts';
import { Link } from './link.ts';
import { MAX_GRANTS_AT_ONCE } from './protocol.ts';

const GATHER_MS = 200;
const RETRY_MS = 2000;
const FINAL_ERRORS = [GatewayRefusal, AttestationError, WrongFolderKey];

/** Keeps one copy of each consent on a sibling, and takes it back after a restart. */
export class Replicator {
  readonly copies: Copies;
  readonly #pod: Services;
  readonly #placed: ReadonlyMap<string, PlacedHolder>;
  readonly #serial = pLimit(1);
  /** For each sibling, the holders whose copies it has yet to be told to drop. */
  #links = new Map<Link, Set<string>>();
  readonly #sent = new WeakMap<PlacedHolder, { link: Link; grant: Grant }>();
  readonly #asked = new WeakMap<PlacedHolder, WeakSet<Link>>();
  #nextRound: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(pod: Services, placed: ReadonlyMap<string, PlacedHolder>) {
    this.copies = new Copies(pod.attester);
    this.#pod = pod;
    this.#placed = placed;
  }

  setSiblings(siblings: readonly Sibling[]): void {
    const old = [...this.#links];
    this.#links = new Map(
      siblings.map((sibling) => {
        const known = old.find(([link]) => isDeepStrictEqual(link.sibling, sibling));
        // One that was away for a while may still hold a copy that has since been revoked.
        return known ?? [new Link(sibling, this.#pod.attester, this.#pod.changes.boot), new Set(this.#revoked())];
      }),
    );
    for (const [link] of old) if (!this.#links.has(link)) link.close();
    this.wake();
  }

  linkTo(name: string): Link | undefined {
    return this.#links.keys().find(({ sibling }) => sibling.name === name);
  }

  /** Anyone can attest a runtime of their own. A listed identity tells the truth about its boot. */
  async isListed(boot: string, caller: Candidate): Promise<boolean> {
    const link = this.#links.keys().find(({ sibling }) => sibling.boot === boot);
    return (await link?.attested().catch(() => undefined))?.identity === caller.identity;
  }

  wake(afterMs = GATHER_MS): void {
    if (!this.#closed) this.#timer ??= setTimeout(() => void this.sync(), afterMs).unref();
  }

  /** Resolves when each sibling has been tried once. What failed is tried again later. */
  sync(): Promise<void> {
    // Callers who come while a round is under way share the next one.
    return (this.#nextRound ??= this.#serial(async () => {
      this.#nextRound = undefined;
      clearTimeout(this.#timer);
      this.#timer = undefined;
      const steps = [await this.#reclaim(), await this.#replicate(), await this.#dropStale()];
      if (steps.includes(false)) this.wake(RETRY_MS);
    }));
  }

  /** Resolves when the siblings that can be reached have dropped their copies. */
  async forget(holder: string): Promise<void> {
    this.copies.drop([holder], this.#pod.attester);
    for (const pending of this.#links.values()) pending.add(holder);
    await this.sync();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.setSiblings([]);
  }

  #revoked(): string[] {
    return [...this.#placed.values()].filter(({ phase }) => phase === 'Revoked').map(({ key }) => key);
  }

  async #reclaim(): Promise<boolean> {
    const { attester } = this.#pod;
    const placed = [...this.#placed.values()];
    const wanting = placed.filter(
      ({ phase, grant }) => !grant && (phase === 'AwaitingWallet' || phase === 'AwaitingConsent'),
    );
    // A copy that is still to be dropped is void, even if its holder has been placed again.
    const unasked = (link: Link) =>
      wanting.filter((holder) => !this.#asked.get(holder)?.has(link) && !this.#links.get(link)?.has(holder.key));
    // A holder who has just moved here may find their copy on this very pod.
    const found: { grant: Grant; from: Candidate }[] = this.copies
      .give(
        wanting.map(({ key }) => key),
        attester,
      )
      .map((grant) => ({ grant, from: attester }));
    const done = await this.#onEachLink(async (link) => {
      const holders = unasked(link);
      if (holders.length === 0) return;
      const { grants } = await link.call('reclaim', { holders: holders.map(({ key }) => key) });
      const from = await link.attested();
      found.push(...grants.map((grant) => ({ grant, from })));
      for (const holder of holders) this.#asked.set(holder, (this.#asked.get(holder) ?? new WeakSet()).add(link));
    });

    // Every copy is shown to the record, so that each head is checked and the newest consent ends up in force.
    const settled = await Promise.all(found.map(({ grant, from }) => this.#restore(grant, from, wanting)));
    const outstanding = new Set([...this.#links.keys()].flatMap(unasked));
    // Those who were placed during this round belong to the next.
    for (const holder of placed) {
      const reclaiming = !holder.grant && outstanding.has(holder);
      if (reclaiming !== holder.reclaiming) this.#pod.changes.mark(holder.key);
      holder.reclaiming = reclaiming;
    }
    return done && !settled.includes(false);
  }

  /** False if it is worth another try: one failed read must not cost the consent while the wallet is away. */
  async #restore(grant: Grant, from: Candidate, wanting: readonly PlacedHolder[]): Promise<boolean> {
    let holder: PlacedHolder | undefined;
    try {
      const opened = await openGrant(grant, this.#pod.attester, from);
      holder = wanting.find(({ key }) => key === opened.holder);
      await holder?.consent(opened, { from: 'sibling' });
      return true;
    } catch (error) {
      this.#pod.events.fault('ReclaimRefused', error, holder?.key);
      if (holder?.phase !== 'AwaitingWallet' || FINAL_ERRORS.some((kind) => error instanceof kind)) return true;
      this.#asked.delete(holder);
      return false;
    }
  }

  async #replicate(): Promise<boolean> {
    const granted = [...this.#placed.values()].flatMap((holder) =>
      holder.grant ? [{ holder, opened: holder.grant }] : [],
    );
    const peers = new Map<Link, Candidate>();
    const met =
      granted.length === 0 || (await this.#onEachLink(async (link) => void peers.set(link, await link.attested())));

    const batches = new Map<Link, typeof granted>();
    for (const { holder, opened } of granted) {
      const sent = this.#sent.get(holder);
      const link = chooseLink(opened, peers, sent?.link);
      if (sent && sent.link !== link) this.#lostCopy(holder);
      if (link && !(sent?.link === link && isDeepStrictEqual(sent.grant, opened.grant))) {
        batches.set(link, [...(batches.get(link) ?? []), { holder, opened }]);
      }
    }

    const delivered = await this.#onEachLink(async (link) => {
      const pending = batches.get(link) ?? [];
      while (pending.length > 0) {
        const batch = pending.splice(0, MAX_GRANTS_AT_ONCE);
        const kept = await link.keep(batch.map(({ opened }) => opened.grant));
        for (const { holder, opened } of batch) if (kept.includes(holder.key)) this.#copied(holder, link, opened.grant);
        // Most often the operator has yet to tell it of this pod.
        if (kept.length < batch.length) this.wake(RETRY_MS);
      }
    });
    return met && delivered;
  }

  #lostCopy(holder: PlacedHolder): void {
    this.#sent.delete(holder);
    holder.copy = undefined;
    this.#pod.changes.mark(holder.key);
  }

  #copied(holder: PlacedHolder, link: Link, grant: Grant): void {
    const first = !this.#sent.has(holder);
    this.#sent.set(holder, { link, grant });
    if (!first) return;
    // One copy only: any other is left from before a restart or a move.
    this.copies.drop([holder.key], this.#pod.attester);
    for (const [other, pending] of this.#links) {
      if (other !== link) pending.add(holder.key);
    }
    holder.copy = { pod: link.sibling.name, boot: link.sibling.boot };
    this.#pod.changes.mark(holder.key);
  }

  #dropStale(): Promise<boolean> {
    return this.#onEachLink(async (link) => {
      const pending = this.#links.get(link) ?? new Set();
      const isCurrent = (key: string) => {
        const holder = this.#placed.get(key);
        return holder?.grant !== undefined && this.#sent.get(holder)?.link === link;
      };
      const told = [...pending];
      const holders = told.filter((key) => !isCurrent(key));
      if (holders.length > 0) await link.call('drop', { holders });
      for (const key of told) pending.delete(key);
      for (const holder of holders.flatMap((key) => this.#placed.get(key) ?? [])) {
        if (this.#sent.get(holder)?.link === link) this.#lostCopy(holder);
      }
    });
  }

  /** Says whether it worked on all of them. */
  async #onEachLink(work: (link: Link) => Promise<void>): Promise<boolean> {
    const outcomes = await Promise.allSettled([...this.#links.keys()].map(work));
    return outcomes.every(({ status }) => status === 'fulfilled');
  }
}

/** Stays with the sibling that has the copy. Otherwise spreads holders evenly over those that the consent allows. */
function chooseLink(
  { holder, consent }: OpenGrant,
  peers: Map<Link, Candidate>,
  current: Link | undefined,
): Link | undefined {
  const allowed = [...peers].filter(([, peer]) => !refusalOfRuntime(consent, peer)).map(([link]) => link);
  if (current && allowed.includes(current)) return current;
  return allowed[hash('sha256', holder, 'buffer').readUInt16BE() % allowed.length];
}
