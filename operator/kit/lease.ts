import { setMaxListeners } from 'node:events';
import type { V1LeaseSpec } from '@kubernetes/client-node';
import { ignoring } from './api-client.ts';
import { pause } from './backoff.ts';
import type { Kit } from './kit.ts';
import { pathOf, type ObjectRef, type Resource, type Served } from './resource.ts';

const leases: Resource = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' };

type LeaseSpec = Omit<V1LeaseSpec, 'acquireTime' | 'renewTime'> & { acquireTime?: string; renewTime?: string };
type Lease = Served & { spec: LeaseSpec };

export interface LeaseOptions extends ObjectRef {
  identity: string;
  /** A leader that cannot renew stops after two thirds of this, before anyone else may start. */
  durationSeconds: number;
  /** Starts the work of one term. All of it must stop when `term` aborts. */
  lead(term: AbortSignal): void;
}

/** Campaigns until the kit stops, then hands the lease back. A replica that loses it stands again. */
export async function holdLease(kit: Kit, options: LeaseOptions): Promise<void> {
  const { api, log, signal, metrics } = kit;
  const { identity, durationSeconds, namespace, name } = options;
  const durationMs = durationSeconds * 1000;
  const path = pathOf(leases, options);
  const call = <T>(at: string, method: string, body?: object) =>
    api.request<T>(at, { method, body, signal: AbortSignal.timeout(Math.round(durationMs / 3)) });
  // Expiry is timed on our own clock from when we saw the last change, since clocks of nodes differ.
  let seen: { lease?: Lease; at: number } = { at: 0 };
  let term: AbortController | undefined;
  let deadline: NodeJS.Timeout | undefined;

  async function claim(): Promise<boolean> {
    const found = await call<Lease>(path, 'GET').catch(ignoring(404));
    if (found && found.metadata.resourceVersion !== seen.lease?.metadata.resourceVersion) {
      seen = { lease: found, at: performance.now() };
    }
    // Deleting the Lease does not stop its holder at once, so the last one seen counts until it expires.
    const { holderIdentity, leaseDurationSeconds = 0, leaseTransitions = -1, acquireTime } = seen.lease?.spec ?? {};
    const ours = holderIdentity === identity;
    if (holderIdentity && !ours && performance.now() - seen.at < leaseDurationSeconds * 1000) return false;

    // The API server refuses fewer than six fractional digits.
    const now = new Date().toISOString().replace('Z', '000Z');
    const spec: LeaseSpec = {
      holderIdentity: identity,
      leaseDurationSeconds: durationSeconds,
      renewTime: now,
      acquireTime: ours ? acquireTime : now,
      leaseTransitions: leaseTransitions + (ours ? 0 : 1),
    };
    const written = await (
      found
        ? call<Lease>(path, 'PUT', { ...found, spec })
        : call<Lease>(pathOf(leases, { namespace }), 'POST', { metadata: { name }, spec })
    ).catch(ignoring(409));
    if (written) seen = { lease: written, at: performance.now() };
    return written !== undefined;
  }

  function stepDown(): void {
    clearTimeout(deadline);
    if (term) log.info({ identity }, 'No longer leading');
    term?.abort();
    term = undefined;
  }

  metrics.leader(() => [{ name }, term ? 1 : 0], signal);
  signal.addEventListener('abort', stepDown);
  while (!signal.aborted) {
    const askedAt = performance.now();
    const held = await claim().catch((error: unknown) => log.warn({ err: error }, 'Cannot reach the lease'));
    if (held === false) stepDown();
    else if (held && !signal.aborted) {
      clearTimeout(deadline);
      deadline = setTimeout(stepDown, askedAt + (durationMs * 2) / 3 - performance.now());
      if (!term) {
        log.info({ identity }, 'Leading');
        term = new AbortController();
        setMaxListeners(0, term.signal);
        options.lead(term.signal);
      }
    }
    await pause(durationMs / (term ? 7.5 : 15), signal);
  }

  if (seen.lease?.spec.holderIdentity === identity) {
    await call(path, 'PUT', { ...seen.lease, spec: { ...seen.lease.spec, holderIdentity: '' } }).catch(
      (error: unknown) => log.warn({ err: error }, 'Cannot hand back the lease; it will expire'),
    );
  }
}
