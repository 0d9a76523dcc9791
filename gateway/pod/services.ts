import type { Runtime } from '../../crds/harness.ts';
import type { Peers } from '../../egress/proxy/peers.ts';
import type { Tools } from '../../egress/proxy/tools.ts';
import type { Attester } from '../../egress/ratls/attester.ts';
import type { WorkerPool } from '../runs/worker-pool.ts';
import type { Sandboxes } from '../sandbox/sandboxes.ts';
import type { Volume } from '../volume/volume.ts';
import type { ChangeLog } from './change-log.ts';
import type { Counters } from './counters.ts';
import type { EventRing } from './event-ring.ts';
import type { ImageFiles } from './image-files.ts';

/** What all the holders of a pod share. */
export interface Services {
  runtime: Runtime;
  attester: Attester;
  image: ImageFiles;
  volume: Volume;
  sandboxes: Sandboxes;
  peers: Peers;
  tools: Tools;
  pool: WorkerPool;
  changes: ChangeLog;
  counters: Counters;
  events: EventRing;
  /** True until the operator says otherwise, so that no entry is dropped on a guess. */
  hasLedgerSink: boolean;
}
