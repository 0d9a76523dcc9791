import { get, type IncomingMessage } from 'node:http';
import * as z from 'zod';
import { guestSchema } from '../../crds/peer-pin.ts';
import { HEALTH_PORT } from '../../egress/identity/pod-shape.ts';
import { readBounded } from '../../egress/proxy/bounded-body.ts';
import { Refusal } from '../failure.ts';
import type { Cluster } from '../kube/cluster.ts';
import { portForward } from '../kube/port-forward.ts';

const MAX_REPLY_BYTES = 64 * 1024;

const readinessSchema = z.object({ reason: z.string().max(64).default('Ready'), guest: guestSchema.optional() });
export type Readiness = z.infer<typeof readinessSchema>;

/** What a pod says of itself in place of logs. Nothing attests it. */
export async function readReadiness(cluster: Cluster, pod: string): Promise<Readiness> {
  const socket = await portForward(cluster, pod, HEALTH_PORT);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get({ path: '/readyz', createConnection: () => socket, signal: AbortSignal.timeout(10_000) }, resolve).on(
        'error',
        reject,
      );
    });
    const body = await readBounded(response, MAX_REPLY_BYTES);
    if (!body) throw new Refusal(`Pod ${pod} sent more than 64 KiB about its readiness.`);
    return readinessSchema.parse(JSON.parse(body.toString()));
  } finally {
    socket.destroy();
  }
}
