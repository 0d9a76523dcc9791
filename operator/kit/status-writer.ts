import { isDeepStrictEqual } from 'node:util';
import type { Condition } from '../../crds/status.ts';
import { ignoring } from './api-client.ts';
import { conditionsOf, type Findings, type Verdict } from './conditions.ts';
import type { EventRecorder } from './events.ts';
import type { Informer } from './informer.ts';
import type { Kit } from './kit.ts';
import { pathOf, type Cached, type Served } from './resource.ts';
import { WorkQueue, type Outcome } from './work-queue.ts';

const COALESCE_MS = 200;

interface Status {
  observedGeneration: number;
  conditions?: Condition[];
  state?: string;
}

/** A cached object keeps its status as JSON text, a third of the size of the parsed form. */
export interface WithStatus extends Cached {
  generation: number;
  status: string;
}

export interface Report<S> {
  verdict: Verdict;
  findings: Findings;
  /** The verdict's reason, unless given. */
  state?: string;
  fields: Omit<S, keyof Status>;
  /** The verdict repeats a parent's, which has its own event. */
  inherited?: boolean;
  /** When the report changes by the clock alone. */
  validUntil?: number;
}

export interface StatusWriterOptions<Raw extends Served, T extends WithStatus, S> {
  informer: Informer<Raw, T>;
  events: EventRecorder;
  /** Undefined while too little is known, which leaves the status as it is. */
  report(object: T, previous: Partial<S>, now: number): Report<S> | undefined;
  /** Awaited before each write, so that urgent work goes first. */
  turn(): Promise<unknown> | undefined;
}

export function statusOf<S>(object: WithStatus): Partial<S> {
  return JSON.parse(object.status) as Partial<S>;
}

/** Works out a status only when it is about to write it, so any number of changes cost one write, and none costs none. */
export class StatusWriter<Raw extends Served, T extends WithStatus, S extends Status> {
  readonly #kit: Kit;
  readonly #options: StatusWriterOptions<Raw, T, S>;
  readonly #queue: WorkQueue;

  constructor(kit: Kit, options: StatusWriterOptions<Raw, T, S>) {
    this.#kit = kit;
    this.#options = options;
    const name = `${options.informer.resource.kind.toLowerCase()}-status`;
    this.#queue = new WorkQueue(kit, {
      name,
      concurrency: 4,
      firstBackoffMs: 250,
      reconcile: (key) => this.#write(key),
    });
  }

  touch(key: string): void {
    this.#queue.addAfter(key, COALESCE_MS);
  }

  async #write(key: string): Promise<Outcome> {
    const { informer } = this.#options;
    await this.#options.turn();
    const object = informer.get(key);
    if (!object || this.#kit.signal.aborted) return;
    const now = Date.now();
    const previous = statusOf<S>(object);
    const report = this.#options.report(object, previous, now);
    if (!report) return;

    const { generation } = object;
    const status = {
      ...report.fields,
      observedGeneration: generation,
      state: report.state ?? report.verdict.reason,
      conditions: conditionsOf(report.verdict, report.findings, { previous: previous.conditions, generation, now }),
    };
    if (!isDeepStrictEqual(JSON.parse(JSON.stringify(status)), previous)) {
      // With the version, a write that is based on a stale cache fails, and the watch brings the key back.
      const body = [
        { op: 'replace', path: '/metadata/resourceVersion', value: object.resourceVersion },
        { op: 'add', path: '/status', value: status },
      ];
      const call = { method: 'PATCH', contentType: 'application/json-patch+json', body };
      const written = await this.#kit.api
        .request<Raw>(`${pathOf(informer.resource, object)}/status`, call)
        .catch(ignoring(404, 409));
      if (!written) return 'retry';
      informer.remember(written);
      this.#announce(object, report, previous.conditions);
    }
    return report.validUntil === undefined ? undefined : { at: report.validUntil };
  }

  #announce(object: T, { verdict, findings, inherited }: Report<S>, previous: Condition[] = []): void {
    const { events, informer } = this.#options;
    const before = (type: string) => previous.find((condition) => condition.type === type);
    const announced = new Set<string>(inherited ? [verdict.reason] : []);
    // Becoming ready is news only after a stall, not for each of a thousand new objects.
    if (verdict.health === 'progressing' ? previous.length === 0 : verdict.reason === 'Ready' && !before('Stalled')) {
      announced.add(verdict.reason);
    }
    for (const [type, finding] of Object.entries<Findings[string]>({ Ready: verdict, ...findings })) {
      if (!finding || announced.has(finding.reason) || before(type)?.reason === finding.reason) continue;
      if (finding.holds && !before(type)) continue;
      announced.add(finding.reason);
      events.record(
        informer.resource,
        object,
        type === 'Ready' && verdict.health === 'stalled' ? 'Warning' : 'Normal',
        finding,
      );
    }
  }
}
