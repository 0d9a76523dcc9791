import { setMaxListeners } from 'node:events';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { ApiClient } from '../kit/api-client.ts';
import { kitMetrics } from '../kit/kit-metrics.ts';

/** `server` replaces the kubeconfig's, to put something in between. */
export function kitFor(kubeconfig: string, server?: string) {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  if (server) Object.assign(config.getCurrentCluster()!, { server });
  const registry = new Registry();
  const metrics = kitMetrics(registry);
  const api = new ApiClient(config, metrics);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const stop = () => {
    stopping.abort();
    api.close();
  };
  return {
    api,
    metrics,
    registry,
    log: pino({ level: 'silent' }),
    signal: stopping.signal,
    abort: () => stopping.abort(),
    stop,
  };
}
