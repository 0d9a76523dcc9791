import type { Logger } from 'pino';
import type { ApiClient } from './api-client.ts';
import type { KitMetrics } from './kit-metrics.ts';

/** What each part of the kit is built with. The part stops for good when `signal` aborts. */
export interface Kit {
  api: ApiClient;
  log: Logger;
  metrics: KitMetrics;
  signal: AbortSignal;
}
