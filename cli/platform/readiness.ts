import * as z from 'zod';
import { guestSchema } from '../../crds/peer-pin.ts';
import { HEALTH_PORT } from '../../egress/identity/pod-shape.ts';
import { readBounded } from '../../egress/proxy/bounded-body.ts';
import { parseObject } from '../../egress/proxy/json.ts';
import { codeOf, HttpRefusal, Refusal } from '../failure.ts';
import type { Cluster } from '../kube/cluster.ts';
import { podPath } from '../kube/resources.ts';

const MAX_REPLY_BYTES = 64 * 1024;
const TIMEOUT_MS = 10_000;

const readinessSchema = z.object({ reason: z.string().max(64), guest: guestSchema.optional() });
export type Readiness = z.infer<typeof readinessSchema>;

/** The API server's own failure. It has a `reason` too, and may be a 503 like the pod's answer. */
const statusSchema = z.object({ kind: z.literal('Status'), message: z.string() });

/** What a pod says of itself in place of logs, through the API server, which dials its IP. Nothing attests it. */
export async function readReadiness(cluster: Cluster, pod: string): Promise<Readiness> {
  const noAnswer = (why: string) =>
    new Refusal(
      `The API server gets no answer from pod ${pod} (${why}). If that lasts, let it reach the pod's port ${HEALTH_PORT} through firewalls and network policies: for the chart's, set networkPolicy.apiServerFrom.`,
    );
  const path = `${podPath(cluster, pod)}:${HEALTH_PORT}/proxy/readyz`;
  const response = await cluster.respond('GET', path, { timeoutMs: TIMEOUT_MS }).catch((error: Error) => {
    throw codeOf(error.cause) === 'ABORT_ERR' ? noAnswer('timed out') : error;
  });
  const body = await readBounded(response, MAX_REPLY_BYTES).finally(() => response.destroy());
  if (!body) throw new Refusal(`Pod ${pod} sent more than 64 KiB about its readiness.`);
  if (response.statusCode === 403) {
    throw new HttpRefusal(
      403,
      `You may not ask pod ${pod} for its state. Ask for get on pods/proxy in namespace ${cluster.namespace}.`,
    );
  }

  const answer = parseObject(body.toString());
  const failure = statusSchema.safeParse(answer).data;
  const readiness = failure ? undefined : readinessSchema.safeParse(answer).data;
  if (readiness) return readiness;
  throw noAnswer(failure?.message ?? `status ${response.statusCode}`);
}
