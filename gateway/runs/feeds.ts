import { judge } from '../../crds/policy.ts';
import { pollFeed } from '../../egress/proxy/feed.ts';
import { pause } from '../../egress/proxy/pause.ts';
import type { FeedState } from '../api/state.ts';
import type { HolderParts } from '../holders/parts.ts';
import type { AgentInForce } from '../holders/roster.ts';
import { CommitFailed } from '../record/errors.ts';
import { redactorOf } from './worker-scope.ts';

const MAX_BUFFERED_CHANGES = 1000;
const MAX_BUFFERED_BYTES = 512 * 1024;
const RETRY_RECORD_MS = 2000;

interface Poller {
  /** What it was started under. When either changes, so may the source, the policy or the patterns. */
  basis: [revision: unknown, consent: unknown];
  state: FeedState;
  stop: AbortController;
}

/** Holds open the change feed of each agent that has one, whether or not the folder is locked. */
export class Feeds {
  readonly #parts: HolderParts;
  readonly #pollers = new Map<string, Poller>();
  #closed = false;

  constructor(parts: HolderParts) {
    this.#parts = parts;
  }

  stateOf(key: string): FeedState | undefined {
    return this.#pollers.get(key)?.state;
  }

  /** Brings the pollers in line with the definitions in force and the open asks. */
  review(): void {
    const { roster, terms, asks } = this.#parts;
    for (const [key, { basis, state, stop }] of this.#pollers) {
      const revision = roster.get(key)?.revision;
      const held = asks.holdsAccess(serverOf(revision?.definition.trigger?.feed ?? ''));
      if (!this.#closed && revision === basis[0] && terms.consent === basis[1] && (state !== 'NeedsHolder' || held))
        continue;
      stop.abort();
      this.#pollers.delete(key);
    }
    if (this.#closed) return;
    for (const found of roster.all()) {
      const source = found.revision.definition.trigger?.feed;
      if (source && !this.#pollers.has(found.key)) void this.#poll(found, source);
    }
  }

  close(): void {
    this.#closed = true;
    this.review();
  }

  async #poll({ key, agent, revision }: AgentInForce, source: string): Promise<void> {
    const { pod, terms, journal, asks, roster } = this.#parts;
    const poller: Poller = { basis: [revision, terms.consent], state: 'Connecting', stop: new AbortController() };
    const { signal } = poller.stop;
    const enter = (state: FeedState) => {
      poller.state = state;
      this.#parts.changed(key);
    };
    this.#pollers.set(key, poller);
    if (asks.holdsAccess(serverOf(source))) return enter('NeedsHolder');

    // A feed is a call like any other, or `feed: mail.send` would get round the rules.
    const tiers = terms.tiers(revision.definition);
    const call = { tool: source, args: {}, unattended: true };
    const judgement = judge(tiers, call);
    const allowed = judgement.verdict === 'allow';
    const entry = { kind: 'decision', agent: agent.name, ...call, ...judgement, allowed } as const;
    const record = () =>
      journal.commit([], [entry]).then(
        () => true,
        () => false,
      );
    while (!signal.aborted && !(await record())) {
      enter('FeedFailing');
      await pause(RETRY_RECORD_MS, signal);
    }
    if (!allowed) return enter('FeedDenied');

    const end = await pollFeed({
      tools: pod.tools,
      holder: terms.holder,
      source,
      cursor: agent.cursor,
      signal,
      redact: redactorOf(tiers),
      hasRoom() {
        const buffered = [...agent.waiting, ...agent.setAside];
        return (
          buffered.length < MAX_BUFFERED_CHANGES &&
          buffered.reduce((sum, { bytes }) => sum + bytes, 0) < MAX_BUFFERED_BYTES
        );
      },
      async onChanges(changes, cursor) {
        // The review that stops this poller comes a moment after the edit, and its cursor may be another feed's.
        if (roster.get(key)?.revision !== revision) throw new Error('The definition has changed.');
        await journal
          .commit([{ type: 'changesArrived', agent: key, changes, cursor, at: Date.now() }])
          .catch((error: unknown) => {
            // Once the state has them, fetching them again would double them.
            if (!(error instanceof CommitFailed && error.applied)) throw error;
          });
      },
      onState: enter,
    });
    if (end.kind !== 'needsHolder' || signal.aborted) return;
    asks.raiseAccess(end.server, end.message);
    enter('NeedsHolder');
  }
}

function serverOf(source: string): string {
  return source.slice(0, source.indexOf('.'));
}
