import { urlToHttpOptions } from 'node:url';
import type { PeerPin, Runtime } from '../../crds/harness.ts';
import { AttestationError } from '../evidence/attestation-error.ts';
import { refusalOf } from '../front/admission.ts';
import { readyForHttp2 } from '../front/http2-handover.ts';
import type { Candidate } from '../identity/attested.ts';
import { platformClassOf } from '../identity/configuration.ts';
import { requirePin } from '../identity/pin.ts';
import type { Attester } from '../ratls/attester.ts';
import { connectAttested, type ConnectOptions } from '../ratls/connect.ts';
import { MAX_CONNECTION_AGE_MS } from '../ratls/messages.ts';
import { attestedPool } from '../ratls/pool.ts';
import { ModelPeer } from './model-peer.ts';
import { PeerHealth, type PeerState } from './peer-health.ts';
import { ToolPeer } from './tool-peer.ts';

const maxModelConnections = 256;

export interface PeersOptions {
  /** Called when a peer's verdict or identity changes. */
  onVerdict?: (state: PeerState) => void;
  maxConnectionAgeMs?: number;
}

/** The model and tools that a runtime pins. There is no way to reach one but over an attested connection. */
export class Peers {
  readonly model: ModelPeer;
  readonly #tools: Map<string, ToolPeer>;

  constructor(runtime: Runtime, attester: Attester, options: PeersOptions = {}) {
    const { onVerdict = () => undefined, maxConnectionAgeMs: maxAgeMs = MAX_CONNECTION_AGE_MS } = options;

    const url = new URL(runtime.model.url);
    const model = { role: 'model', name: runtime.model.name } as const;
    const health = new PeerHealth(model, (signal) => this.model.probe(signal), onVerdict);
    // Or the host could route to any model of that publisher, one whose upstream is outside its VM included.
    const dial = dialling(url, { ...runtime.model.peer, name: runtime.model.peer.name ?? 'model' }, attester, health);
    const pool = attestedPool(url.origin, dial, { clientTtl: maxAgeMs, connections: maxModelConnections });
    pool.on('connect', () => health.connected());
    pool.on('connectionError', (_origin, _targets, error) => noteRefusal(health, error));
    this.model = new ModelPeer({ url, settings: runtime.model, health, pool });

    this.#tools = new Map(
      runtime.tools.map(({ name, url: address, peer: pin }) => {
        const url = new URL(address);
        const health = new PeerHealth({ role: 'tool', name }, (signal) => tool.probe(signal), onVerdict);
        // By default a publisher must have signed it under this name, so that one tool cannot answer for another.
        const dial = dialling(url, { ...pin, name: pin.name ?? name }, attester, health);
        const connect = () =>
          connectAttested(dial).then(
            ({ socket }) => {
              health.connected();
              return readyForHttp2(socket);
            },
            (error: Error) => Promise.reject(noteRefusal(health, error)),
          );
        const tool: ToolPeer = new ToolPeer({ url, health, connect, maxAgeMs });
        return [name, tool];
      }),
    );
  }

  tool(name: string): ToolPeer | undefined {
    return this.#tools.get(name);
  }

  /** Whether the model and these tools are all up. It costs at most one small request a peer, and usually none. */
  async reachable(toolNames: readonly string[]): Promise<boolean> {
    const peers = [this.model, ...toolNames.map((name) => this.tool(name))];
    return (await Promise.all(peers.map(async (peer) => peer?.health.reachable()))).every(Boolean);
  }

  /** As last seen. Call `reachable` first for a current answer. */
  states(): PeerState[] {
    return this.#healths().map((health) => health.state());
  }

  /** How many of the fronts that admit this runtime would refuse that one. */
  async wouldLose(candidate: Candidate): Promise<number> {
    await this.reachable([...this.#tools.keys()]);
    return this.#healths().filter(({ front }) => front && refusalOf(front, candidate)).length;
  }

  async close(): Promise<void> {
    for (const tool of this.#tools.values()) tool.close();
    await this.model.close();
  }

  #healths(): PeerHealth[] {
    return [this.model, ...this.#tools.values()].map((peer) => peer.health);
  }
}

function dialling(url: URL, { publisher, ...pin }: PeerPin, attester: Attester, health: PeerHealth): ConnectOptions {
  const { role } = health.state();
  const platformClass = platformClassOf(attester.platform);
  return {
    open: { host: String(urlToHttpOptions(url).hostname), port: Number(url.port || 443) },
    credential: { attester },
    accept(peer) {
      requirePin(peer, { ...pin, role, platformClass, publishers: publisher ? [publisher] : [] });
      health.accepted(peer);
    },
  };
}

/** A peer that is merely down or busy has not been judged. */
function noteRefusal(health: PeerHealth, error: Error): Error {
  const judged = error instanceof AttestationError && !['Unreachable', 'AttestationBusy'].includes(error.reason);
  if (judged) health.refused(error.reason);
  return error;
}
