import { isIPv6 } from 'node:net';
import { Client } from 'undici';
import * as z from 'zod';
import { knownReason, type Reason } from '../../crds/reasons.ts';
import { HEALTH_PORT } from '../../egress/identity/pod-shape.ts';

const answerSchema = z.object({ reason: z.string() });

/** Nobody can read a confidential pod's logs, so one that cannot start says why on its readiness port. */
export async function startUpReason(ip: string): Promise<Reason | undefined> {
  const client = new Client(`http://${isIPv6(ip) ? `[${ip}]` : ip}:${HEALTH_PORT}`, { maxResponseSize: 4096 });
  try {
    const { statusCode, body } = await client.request({
      method: 'GET',
      path: '/readyz',
      signal: AbortSignal.timeout(2000),
    });
    return statusCode === 200 ? undefined : knownReason(answerSchema.parse(await body.json()).reason);
  } catch {
    return undefined;
  } finally {
    await client.destroy();
  }
}
