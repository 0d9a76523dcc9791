import type { FrontConfiguration } from '../front/configuration.ts';
import type { Attested } from '../identity/attested.ts';

const upFreshMs = 2000;
const downFreshMs = 1000;
const probeTimeoutMs = 10_000;

/** Holds nothing that the peer said beyond its measured configuration. */
export interface PeerState {
  role: 'model' | 'tool';
  name: string;
  reachable: boolean;
  /** `Attested`, `NotAttempted`, or the reason why the peer's evidence was last refused. */
  verdict: string;
  /** `Ready`, `PeerUnavailable`, or the verdict if that is a refusal. */
  reason: string;
  /** Of the last accepted connection. */
  identity?: string;
  /** From the same evidence. An upstream outside the VM can read requests. */
  upstream?: { url: string; outside: boolean };
  /** Counts by status class; `error` is a request that got no status. */
  responses: Record<'2xx' | '3xx' | '4xx' | '5xx' | 'error', number>;
}

/** What is known of one peer, learnt from ordinary traffic and, where that is too old, from a probe. */
export class PeerHealth {
  readonly #state: Omit<PeerState, 'reason'>;
  readonly #probe: (signal: AbortSignal) => Promise<boolean>;
  readonly #onVerdict: (state: PeerState) => void;
  #accepted: Attested | undefined;
  #freshUntil = 0;
  #probing: Promise<boolean> | undefined;

  constructor(
    peer: Pick<PeerState, 'role' | 'name'>,
    probe: (signal: AbortSignal) => Promise<boolean>,
    onVerdict: (state: PeerState) => void,
  ) {
    const responses = { '2xx': 0, '3xx': 0, '4xx': 0, '5xx': 0, error: 0 };
    this.#state = { ...peer, reachable: false, verdict: 'NotAttempted', responses };
    this.#probe = probe;
    this.#onVerdict = onVerdict;
  }

  state(): PeerState {
    const { reachable, verdict, responses } = this.#state;
    const down = ['Attested', 'NotAttempted'].includes(verdict) ? 'PeerUnavailable' : verdict;
    const upstream = this.front && { url: this.front.upstream.url, outside: !this.front.upstream.container };
    return { ...this.#state, upstream, responses: { ...responses }, reason: reachable ? 'Ready' : down };
  }

  async reachable(): Promise<boolean> {
    if (performance.now() < this.#freshUntil) return this.#state.reachable;
    return (this.#probing ??= this.#probe(AbortSignal.timeout(probeTimeoutMs))
      .catch(() => false)
      .then((up) => {
        this.#probing = undefined;
        this.#learn(up, up ? upFreshMs : downFreshMs);
        return up;
      }));
  }

  answered(status: number): void {
    this.#state.responses[status < 300 ? '2xx' : status < 400 ? '3xx' : status < 500 ? '4xx' : '5xx']++;
    if (status < 500) this.#learn(true, upFreshMs);
    // One holder's failing request must not stop the others' runs, so only a probe says that the peer is down.
    else this.#freshUntil = 0;
  }

  failed(): void {
    this.#state.responses.error++;
    this.#learn(false, 0);
  }

  /** The configuration of the front, while it admits us. */
  get front(): FrontConfiguration | undefined {
    const configuration = this.#state.verdict === 'Attested' ? this.#accepted?.configuration : undefined;
    return configuration?.role === 'runtime' ? undefined : configuration?.front;
  }

  accepted(peer: Attested): void {
    this.#accepted = peer;
  }

  /** Not before this is the verdict good: a peer that we accept may still refuse us, at every attempt. */
  connected(): void {
    this.#judge('Attested', this.#accepted?.identity);
  }

  refused(reason: string): void {
    this.#judge(reason, this.#state.identity);
  }

  #judge(verdict: string, identity: string | undefined): void {
    if (verdict === this.#state.verdict && identity === this.#state.identity) return;
    this.#state.verdict = verdict;
    this.#state.identity = identity;
    this.#onVerdict(this.state());
  }

  #learn(reachable: boolean, freshMs: number): void {
    this.#state.reachable = reachable;
    this.#freshUntil = performance.now() + freshMs;
  }
}
