import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { CollateralSource } from '../egress/evidence/collateral-source.ts';
import { filesIn } from '../egress/evidence/supplied-collateral.ts';
import { watchCluster } from './cache/caches.ts';

import { backoffMs, pause } from './kit/backoff.ts';
import { holdLease } from './kit/lease.ts';
import { lead } from './lead.ts';
import { jsonLinesSink, otlpSink } from './ledger/sinks.ts';
import { fleetMetrics } from './metrics/fleet-metrics.ts';
import { objectMetrics } from './metrics/object-metrics.ts';
import { runMetrics } from './metrics/run-metrics.ts';
import { loadOperatorKey } from './operator-key.ts';
import { parseOperatorOptions, type OperatorOptions } from './options.ts';
import { integerUpTo, processCommand, runProcess, type Host, type ProcessOptions } from './process.ts';
import { serveRelay } from './relay/relay.ts';
import { watchRoutes } from './relay/routes.ts';
import { requireCurrentCrds } from './served-schema.ts';
import type { World } from './world.ts';

export async function runOperator(argv: string[]): Promise<void> {
  const options = parseOperatorOptions(argv);
  // V8 would let garbage grow to several times the caches. NODE_OPTIONS does not take this flag.
  setFlagsFromString('--heap-growing-percent=25');
  await runProcess(options, (host) => operate(host, options));
}

export async function runRelay(argv: string[]): Promise<void> {
  const options = processCommand('relay')
    .description("Carry holders' connections to their pods, by TLS server name.")
    .option('--port <port>', 'where wallets connect', integerUpTo(65535), 8443)
    .parse(argv, { from: 'user' })
    .opts<ProcessOptions & { port: number }>();
  await runProcess(options, async (host) => {
    const stopped = once(host.kit.signal, 'abort');
    const routes = watchRoutes(host.kit, options.watchNamespaces);
    await Promise.race([routes.synced, stopped]);
    const relay = serveRelay(routes.addressOf, host.registry);
    await once(relay.server.listen(options.port), 'listening');
    host.setUnready(undefined);
    await stopped;
    relay.close();
  });
}

async function operate(host: Host, options: OperatorOptions): Promise<void> {
  const { kit, registry } = host;
  const {
    namespace = host.namespace,
    allowedRuntimeClasses,
    allowSimulated,
    ledgerFile,
    ledgerOtlpUrl,
    collateralDir,
  } = options;
  const key = await patiently(host, async () => {
    await requireCurrentCrds(kit.api);
    return loadOperatorKey(kit.api, namespace);
  });
  if (!key) return;

  host.setUnready('Listing the cluster.');
  const caches = watchCluster(kit, options.watchNamespaces);
  await Promise.race([Promise.all(Object.values(caches).map(({ synced }) => synced)), once(kit.signal, 'abort')]);

  let world: World | undefined;
  fleetMetrics(registry, () => world);
  if (options.objectMetrics) objectMetrics(registry, () => world);
  const parts = {
    caches,
    key,
    settings: { allowedRuntimeClasses, allowSimulated, operatorKey: key.publicKey },
    metrics: runMetrics(registry),
    collateral: new CollateralSource({
      amdUrl: options.amdUrl,
      intelUrl: options.intelUrl,
      supplied: collateralDir === undefined ? undefined : () => filesIn(collateralDir),
      onError: (error) => kit.log.warn({ err: error }, 'Cannot get vendor collateral'),
    }),
    ledgerSinks: [
      ...(ledgerFile ? [jsonLinesSink(ledgerFile)] : []),
      ...(ledgerOtlpUrl ? [otlpSink(ledgerOtlpUrl, options.ledgerOtlpHeaders)] : []),
    ],
    askWebhook: options.askWebhook,
  };
  host.setUnready(undefined);
  await holdLease(kit, {
    namespace,
    name: options.leaseName,
    identity: `${hostname()}_${randomUUID()}`,
    durationSeconds: options.leaseSeconds,
    lead(signal) {
      world = lead({ ...kit, signal }, parts);
      signal.addEventListener('abort', () => (world = undefined));
    },
  });
}

/** CRDs and rights may arrive a moment after the pod. Staying unready also keeps an older replica running. */
async function patiently<T>(host: Host, attempt: () => Promise<T>): Promise<T | undefined> {
  const { log, signal } = host.kit;
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      return await attempt();
    } catch (error) {
      host.setUnready((error as Error).message);
      log.warn(`Cannot start yet: ${(error as Error).message}`);
      await pause(backoffMs(failures, 250, 5_000), signal);
    }
  }
  return undefined;
}
