import { EventEmitter } from 'node:events';
import { utcDay } from '../../crds/decide.ts';
import { knownReason, reasons } from '../../crds/reasons.ts';
import type { Overview } from '../../gateway/api/holder.ts';
import { messageOf } from '../failure.ts';
import { agentView } from '../holder/agent-view.ts';
import { viewOf, type AskView } from '../holder/ask-view.ts';
import {
  describePlugins,
  describeUpstream,
  runtimeFacts,
  runtimeOf,
  SIMULATED_WARNING,
  termsFacts,
} from '../holder/facts.ts';
import type { Sighting } from '../holder/keeper.ts';
import { adviceFor } from '../holder/phases.ts';
import type { Session } from '../holder/session.ts';
import { nameOfPlace } from '../wallet/enrolment.ts';
import type { PageState, PodView } from './page-state.ts';

interface TextViews {
  basis: string;
  asks: AskView[];
  tokenCaps: Map<string, number | undefined>;
}

/** Turns what the pod reports into what the page shows, and says when that changes. */
export class PageModel extends EventEmitter<{ change: [] }> {
  state: PageState;
  readonly #session: Session;
  #texts: TextViews | undefined;

  constructor(session: Session, chatUrl: string) {
    super();
    this.setMaxListeners(0);
    this.#session = session;
    const { destination, wallet } = session;
    const publicKey = wallet.key.publicKey;
    this.state = { harness: nameOfPlace(destination), publicKey, chatUrl, failure: undefined, pod: undefined };
  }

  async take(sighting: Sighting): Promise<void> {
    if ('mended' in sighting) return;
    this.state =
      'failure' in sighting
        ? { ...this.state, failure: messageOf(sighting.failure) }
        : { ...this.state, failure: undefined, pod: await this.#podView(sighting.overview) };
    this.emit('change');
  }

  async #podView(overview: Overview): Promise<PodView> {
    const { state, peers, plugins } = overview;
    const { pod } = this.#session.connection;
    const consent = overview.consent ?? this.#session.enrolment.consent;
    const runtime = runtimeOf(pod);
    const texts = await this.#textViews(overview);
    const now = Date.now();
    const tokenCaps = [runtime.limits.tokensPerDay, state.limits.tokensPerDay].filter((cap) => cap !== undefined);
    return {
      problem: state.phase === 'Consented' ? undefined : adviceFor(state),
      simulatedWarning: pod.platform === 'simulated' ? SIMULATED_WARNING : undefined,
      identity: pod.identity,
      signature: pod.signature,
      runtime: runtimeFacts(runtime),
      terms: termsFacts(consent),
      plugins: describePlugins(plugins),
      peers: peers.map((peer) => {
        const { role, name, reachable, verdict, identity, upstream } = peer;
        const verified = verdict === 'Attested';
        const leavesVm = upstream?.outside ?? false;
        return { role, name, reachable, verified, verdict, identity, leavesVm, upstream: describeUpstream(peer) };
      }),
      consentExpiresAt: consent.expiresAt,
      folderLocked: state.folderLocked,
      storageFull: state.storageFull,
      tokensToday: state.day === utcDay(now) ? state.tokensToday : 0,
      tokensPerDay: tokenCaps.length > 0 ? Math.min(...tokenCaps) : undefined,
      ledgerSeq: state.ledger?.head.seq ?? 0,
      agents: overview.agents
        .map((agent) => agentView(agent, now))
        .map((view) => ({
          ...view,
          explanation: reasons[knownReason(view.state)],
          tokensPerDay: texts.tokenCaps.get(view.name),
        })),
      asks: texts.asks,
    };
  }

  /** Definitions are large and differences costly. Both hold until an ask or a definition changes. */
  async #textViews({ state, asks, agents }: Overview): Promise<TextViews> {
    if (state.phase !== 'Consented') return { basis: '', asks: [], tokenCaps: new Map() };
    const basis = JSON.stringify([asks.map(({ id }) => id), agents.map(({ acceptedDigest }) => acceptedDigest)]);
    if (this.#texts?.basis !== basis) {
      const definitions = await this.#session.client.call('definitions', {});
      this.#texts = {
        basis,
        asks: asks.map((ask) => viewOf(ask, definitions)),
        tokenCaps: new Map(
          definitions.agents.map(({ definition }) => [definition.name, definition.limits.tokensPerDay]),
        ),
      };
    }
    return this.#texts;
  }
}
