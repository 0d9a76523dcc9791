import { setMaxListeners } from 'node:events';
import { createServer, type Server } from 'node:http';
import { delimiter } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { Command, InvalidArgumentError, Option } from 'commander';
import { pino } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { ApiClient } from './kit/api-client.ts';
import { kitMetrics } from './kit/kit-metrics.ts';
import type { Kit } from './kit/kit.ts';

export interface ProcessOptions {
  kubeconfig?: string;
  context?: string;
  watchNamespaces: string[];
  healthPort: number;
  logLevel: string;
}

export const commaList = (text: string) => text.split(',').filter(Boolean);

export function integerUpTo(most: number, least = 0) {
  return (text: string) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most)
      throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
    return Number(text);
  };
}

/** The options that the operator and the relay share. */
export function processCommand(name: string): Command {
  return new Command(`holdfast ${name}`)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .option('--kubeconfig <file>', "default: KUBECONFIG, or the pod's service account")
    .option('--context <name>', 'the kubeconfig context')
    .option('--watch-namespaces <list>', 'comma-separated; empty means the whole cluster', commaList, [])
    .option('--health-port <port>', 'serves /metrics, /healthz and /readyz', integerUpTo(65535), 8080)
    .addOption(new Option('--log-level <level>').choices(['debug', 'info', 'warn', 'error', 'silent']).default('info'));
}

export interface Host {
  kit: Kit;
  registry: Registry;
  /** The namespace of the kubeconfig's context, or of the pod. */
  namespace: string;
  /** What `/readyz` says. Undefined is ready. */
  setUnready(why: string | undefined): void;
}

/** Runs `work` with a client, logs, metrics and probes. SIGTERM aborts `kit.signal`, and `work` then returns. */
export async function runProcess(options: ProcessOptions, work: (host: Host) => Promise<void>): Promise<void> {
  const config = loadConfig(options);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());

  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  // Their labels come and go with the sockets and timers of the moment, and promtool refuses a gauge named `_total`.
  for (const name of ['handles', 'requests', 'resources']) {
    for (const suffix of ['', '_total']) registry.removeSingleMetric(`nodejs_active_${name}${suffix}`);
  }
  const metrics = kitMetrics(registry);
  const log = pino(
    { level: options.logLevel, base: undefined, formatters: { level: (level) => ({ level }) } },
    process.stderr,
  );
  const api = new ApiClient(config, metrics);

  let unready: string | undefined = 'Starting.';
  const probes = serveProbes(registry, () => unready).listen(options.healthPort);
  const namespace = config.getContextObject(config.getCurrentContext())?.namespace ?? 'default';
  try {
    await work({
      kit: { api, log, metrics, signal: stop.signal },
      registry,
      namespace,
      setUnready: (why) => (unready = why),
    });
  } finally {
    stop.abort();
    api.close();
    probes.close().closeAllConnections();
  }
}

export function loadConfig({ kubeconfig, context }: ProcessOptions, listed = process.env.KUBECONFIG): KubeConfig {
  const config = new KubeConfig();
  if (kubeconfig) config.loadFromFile(kubeconfig);
  // The library would take the last file's context, and kubectl the first's.
  else if (listed?.includes(delimiter))
    throw new Error('KUBECONFIG names several files. Choose one with --kubeconfig.');
  else config.loadFromDefault();
  if (context) config.setCurrentContext(context);
  return config;
}

function serveProbes(registry: Registry, unready: () => string | undefined): Server {
  return createServer((request, response) => {
    const answer = (code: number, body: string, type = 'text/plain') =>
      response.writeHead(code, { 'content-type': type }).end(body);
    switch (request.url?.split('?')[0]) {
      case '/healthz':
        return answer(200, 'ok\n');
      case '/readyz':
        return answer(unready() ? 503 : 200, `${unready() ?? 'ok'}\n`);
      case '/metrics':
        return void registry.metrics().then(
          (text) => answer(200, text, registry.contentType),
          (error: Error) => answer(500, `${error.message}\n`),
        );
      default:
        return answer(404, 'Not found.\n');
    }
  });
}
