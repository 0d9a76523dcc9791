import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { AttestationError } from '../egress/evidence/attestation-error.ts';
import { HEALTH_PORT, RATLS_PORT, VOLUME_DEVICE } from '../egress/identity/pod-shape.ts';
import { loadAttester, type Attester } from '../egress/ratls/attester.ts';
import { sandboxPaths } from './api/folder-layout.ts';
import { publicKeySchema } from './api/ids.ts';
import { GatewayRefusal } from './api/rpc.ts';
import { startGateway, type Gateway } from './gateway.ts';
import { sendJson } from './http/json-exchange.ts';
import { EventRing } from './pod/event-ring.ts';
import { StorageError } from './volume/storage-error.ts';

/** Inside Kubernetes' default thirty seconds, with time left to lock the folders. */
const STOP_GRACE_MS = 20_000;
const RETRY_EVIDENCE_MS = 10_000;

const log = pino({ base: { pod: process.env.HOLDFAST_POD } });
const events = new EventRing(log);
let readiness: { reason: string; guest?: unknown } = { reason: 'Starting' };

// Node would print the error, and its message may quote a holder.
process.on('uncaughtException', (error) => {
  events.fault('Crashed', error);
  process.exit(1);
});
process.on('unhandledRejection', (error) => events.fault('UnhandledRejection', error));

createServer((request, response) => {
  const healthy = request.url === '/healthz' || (request.url === '/readyz' && readiness.reason === 'Ready');
  sendJson(response, healthy ? 200 : 503, readiness);
}).listen(HEALTH_PORT);

/** The host's quoting service may be busy or not yet up, and nothing restarts a pod that is merely unready. */
async function attesterOnceAvailable(): Promise<Attester> {
  for (;;) {
    try {
      return await loadAttester(process.env);
    } catch (error) {
      if (!(error instanceof AttestationError && error.reason === 'EvidenceUnavailable')) throw error;
      readiness = { reason: error.reason };
      await sleep(RETRY_EVIDENCE_MS);
    }
  }
}

async function start(): Promise<Gateway> {
  const attester = await attesterOnceAvailable();
  const operatorKey = publicKeySchema.safeParse(process.env.HOLDFAST_OPERATOR_KEY).data;
  if (!operatorKey) throw new GatewayRefusal('OperatorKeyInvalid', 'HOLDFAST_OPERATOR_KEY is not a public key.');
  return startGateway({
    attester,
    operatorKey,
    events,
    listen: { port: RATLS_PORT },
    device: VOLUME_DEVICE,
    mountPoint: '/run/holdfast-pod',
    workerDirectory: sandboxPaths.worker,
    folderProgram: join(import.meta.dirname, 'folder.js'),
  });
}

// A pod that cannot start stays up to say why: nobody can read its logs on a confidential node.
const gateway = start().then(
  (started) => {
    readiness = { reason: 'Ready' };
    events.add('Ready');
    return started;
  },
  (error: Error) => {
    const known = error instanceof AttestationError || error instanceof StorageError || error instanceof GatewayRefusal;
    readiness = { reason: known ? error.reason : 'VolumeUnusable', guest: 'guest' in error ? error.guest : undefined };
    // No holder has consented yet, so this message can hold nothing of theirs.
    log.error({ err: error }, readiness.reason);
  },
);

process.once('SIGTERM', () => {
  // There is nothing to lock yet, and a start that is waiting may never end.
  if (readiness.reason === 'EvidenceUnavailable') process.exit();
  readiness = { reason: 'Draining' };
  void gateway
    .then((started) => started?.stop(STOP_GRACE_MS))
    .catch((error: unknown) => events.fault('StopFailed', error))
    .then(() => process.exit());
});
