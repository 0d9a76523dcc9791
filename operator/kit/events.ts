import pLimit from 'p-limit';
import { ignoring } from './api-client.ts';
import { messageOf, timeOf, type Finding } from './conditions.ts';
import type { Kit } from './kit.ts';
import type { Cached, Resource } from './resource.ts';

const events: Resource = { apiVersion: 'v1', kind: 'Event', plural: 'events' };
const MAX_PENDING = 200;

/** Events are a courtesy: they go one at a time, and a flood is dropped. Status has the same facts. */
export class EventRecorder {
  readonly #kit: Kit;
  readonly #limit = pLimit(1);

  constructor(kit: Kit) {
    this.#kit = kit;
  }

  record(
    { apiVersion, kind }: Resource,
    { namespace, name, uid }: Cached,
    type: 'Normal' | 'Warning',
    finding: Finding,
  ): void {
    if (this.#limit.pendingCount >= MAX_PENDING) return;
    const { api, log, signal } = this.#kit;
    const now = timeOf(Date.now());
    const event = {
      metadata: { generateName: `${name.slice(0, 50).replace(/[.-]+$/, '')}-` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type,
      reason: finding.reason,
      message: messageOf(finding),
      source: { component: 'holdfast-operator' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    // A namespace that is being deleted refuses new objects with 403.
    this.#limit(async () => signal.aborted || api.create(events, namespace, event).catch(ignoring(403, 404))).catch(
      (error: unknown) => log.warn({ err: error }, 'Cannot record an event'),
    );
  }
}
