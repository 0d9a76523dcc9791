import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

const SECONDS = [0.001, 0.01, 0.1, 1, 10, 60];

/** controller-runtime's names, so that dashboards made for other operators work. */
export function kitMetrics(registry: Registry) {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string, ...labelNames: string[]) =>
    new Histogram({ name, help, labelNames, buckets: SECONDS, registers });

  /** A gauge that is read at scrape time from whatever has put itself in the returned set. */
  function sampled(name: string, help: string, ...labelNames: string[]) {
    const sources = new Set<() => [labels: Record<string, string>, value: number]>();
    new Gauge({
      ...{ name, help, labelNames, registers },
      collect() {
        this.reset();
        for (const source of sources) this.set(...source());
      },
    });
    return (source: () => [Record<string, string>, number], signal: AbortSignal) => {
      sources.add(source);
      signal.addEventListener('abort', () => sources.delete(source));
    };
  }

  return {
    requests: counter('rest_client_requests_total', 'Requests to the API server.', 'code', 'method', 'host'),
    reconciles: counter('controller_runtime_reconcile_total', 'Reconciles by result.', 'controller', 'result'),
    reconcileErrors: counter('controller_runtime_reconcile_errors_total', 'Reconciles that failed.', 'controller'),
    reconcileTime: histogram('controller_runtime_reconcile_time_seconds', 'Length of a reconcile.', 'controller'),
    activeWorkers: sampled('controller_runtime_active_workers', 'Reconciles in progress.', 'controller'),
    maxWorkers: sampled('controller_runtime_max_concurrent_reconciles', 'Reconciles allowed at once.', 'controller'),
    depth: sampled('workqueue_depth', 'Keys that wait for a reconcile.', 'name', 'controller'),
    longestRunning: sampled(
      'workqueue_longest_running_processor_seconds',
      'Age of the oldest reconcile in progress.',
      'name',
      'controller',
    ),
    adds: counter('workqueue_adds_total', 'Keys added to a queue.', 'name', 'controller'),
    retries: counter('workqueue_retries_total', 'Keys put back with back-off.', 'name', 'controller'),
    queueTime: histogram('workqueue_queue_duration_seconds', 'Time that a key waited.', 'name', 'controller'),
    leader: sampled('leader_election_master_status', '1 while this replica holds the lease.', 'name'),
    watchAge: sampled('holdfast_watch_age_seconds', 'Time since a watch last heard from the API server.', 'resource'),
  };
}

export type KitMetrics = ReturnType<typeof kitMetrics>;
