import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { AttestationError } from '../evidence/attestation-error.ts';
import { HEALTH_PORT, RATLS_PORT } from '../identity/pod-shape.ts';
import { loadAttester } from '../ratls/attester.ts';
import { keepCollateralFresh } from '../ratls/fresh-collateral.ts';
import { upstreamKeyVariable } from './configuration.ts';
import { createFront, sendReason, type Front } from './front.ts';
import { readyPath } from './protocol.ts';

const drainMs = 5000;

export interface FrontProcess {
  env: NodeJS.ProcessEnv;
  /** Resolves to stop. */
  stopped: Promise<unknown>;
  log: (line: string) => void;
  host?: string;
  ports?: { attested: number; health: number };
}

interface Started {
  front?: Front;
  reason(): Promise<string>;
}

/** A front that cannot start stays up and unready, and serves the reason: nobody can read a confidential pod's logs. */
export async function runFront(process: FrontProcess): Promise<void> {
  const { host, ports = { attested: RATLS_PORT, health: HEALTH_PORT } } = process;
  let started = failed('Starting');
  const health = createServer((request, response) => {
    if (request.url === '/healthz') return void response.end();
    if (request.url !== readyPath) return void response.writeHead(404).end();
    void started.reason().then((reason) => sendReason(response, reason));
  });
  await once(health.listen(ports.health, host), 'listening');

  try {
    started = await start(process, ports.attested);
  } catch (error) {
    started = failed(error instanceof AttestationError ? error.reason : 'StartFailed');
    process.log(String(error));
  }
  process.log(`front: ${await started.reason()}`);

  await process.stopped;
  health.close().closeAllConnections();
  const { front } = started;
  if (!front) return;
  await Promise.race([front.upstream.drain(), sleep(drainMs, undefined, { ref: false })]);
  await front.close();
}

async function start({ env, host, stopped, log }: FrontProcess, port: number): Promise<Started> {
  const attester = await loadAttester(env);
  const { configuration } = attester;
  const needsKey = configuration.role !== 'runtime' && configuration.front.upstream.apiKey;
  // A Secret made from a file usually ends in a newline.
  const apiKey = needsKey ? env[upstreamKeyVariable]?.trim() : undefined;
  if (needsKey && !apiKey) return failed('UpstreamKeyMissing');
  if (env.HOLDFAST_SIGNATURE && !attester.signature) return failed('SignatureInvalid');

  const front = createFront(attester, apiKey);
  await once(front.server.listen(port, host), 'listening');
  const running = new AbortController();
  void stopped.then(() => running.abort());
  void keepCollateralFresh(attester, env, running.signal, (error) => log(String(error)));
  return {
    front,
    async reason() {
      const expiresAt = attester.collateralExpiresAt();
      if (expiresAt === undefined) return 'CollateralUnavailable';
      return expiresAt < Date.now() ? 'CollateralExpired' : front.upstream.reason();
    },
  };
}

function failed(reason: string): Started {
  return { reason: () => Promise.resolve(reason) };
}
