import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { AttestationError } from '../egress/evidence/attestation-error.ts';
import { Peers } from '../egress/proxy/peers.ts';
import { Tools } from '../egress/proxy/tools.ts';
import type { Attester } from '../egress/ratls/attester.ts';
import { serveAttested } from '../egress/ratls/server.ts';
import { createRouter } from './http/router.ts';
import { ChangeLog } from './pod/change-log.ts';
import { newCounters } from './pod/counters.ts';
import type { EventRing } from './pod/event-ring.ts';
import { readImageFiles } from './pod/image-files.ts';
import { Pod } from './pod/pod.ts';
import { keepUp } from './pod/upkeep.ts';
import { WorkerPool } from './runs/worker-pool.ts';
import { Sandboxes } from './sandbox/sandboxes.ts';
import { mountVolume } from './volume/volume.ts';

export interface GatewayOptions {
  attester: Attester;
  operatorKey: string;
  events: EventRing;
  listen: { port: number; host?: string };
  device: string;
  mountPoint: string;
  workerDirectory: string;
  folderProgram: string;
}

export interface Gateway {
  port: number;
  pod: Pod;
  /** Lets started runs finish for up to `graceMs`, then locks every folder. */
  stop(graceMs: number): Promise<void>;
}

export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { attester, events, device, mountPoint, workerDirectory, folderProgram } = options;
  if (attester.configuration.role !== 'runtime') throw new AttestationError('RoleMismatch');
  const { runtime } = attester.configuration;

  const image = await readImageFiles(workerDirectory);
  const volume = await mountVolume({ device, mountPoint, sealing: runtime.sealing });
  const sandboxes = await Sandboxes.prepare({ volume, workerDirectory, folderProgram });
  const peers = new Peers(runtime, attester, { onVerdict: (state) => pod.notePeerVerdict(state) });
  const changes = new ChangeLog();
  const pool = new WorkerPool((holder) => changes.mark(holder));
  const tools = new Tools(peers);
  const pod: Pod = new Pod({
    runtime,
    attester,
    image,
    volume,
    sandboxes,
    peers,
    tools,
    pool,
    changes,
    counters: newCounters(),
    events,
    hasLedgerSink: true,
  });

  const http = createRouter(pod, options.operatorKey);
  const server = serveAttested({ attester, http, admit: (caller) => caller.kind !== 'anonymous' }).listen(
    options.listen,
  );
  await once(server, 'listening');
  const stopping = new AbortController();
  const upkeep = keepUp(pod, stopping.signal);

  return {
    port: (server.address() as AddressInfo).port,
    pod,
    async stop(graceMs) {
      stopping.abort();
      pod.drainForGood();
      const deadline = performance.now() + graceMs;
      while ((await pod.state()).running > 0 && performance.now() < deadline) await sleep(100);
      server.close();
      http.closeAllConnections();
      await Promise.all([pod.close(), upkeep]);
      await peers.close();
      await sandboxes.close();
      await volume.unmount();
    },
  };
}
