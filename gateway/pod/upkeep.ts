import { pause } from '../../egress/proxy/pause.ts';
import type { Pod } from './pod.ts';

const ROUND_MS = 5000;

/** The chores that no request prompts. Runs until the signal aborts. */
export async function keepUp(pod: Pod, signal: AbortSignal): Promise<void> {
  const { events, changes, peers, runtime } = pod.services;
  const attempt = (code: string, chore: Promise<unknown>, holder?: string) =>
    chore.catch((error: unknown) => events.fault(code, error, holder));
  let tidying: Promise<unknown> | undefined;
  let reachable: boolean | undefined;

  const tidy = async () => {
    const before = reachable;
    reachable = await peers.reachable(runtime.tools.map(({ name }) => name));
    if (reachable !== before) changes.mark();
    // One holder at a time: each opens a folder and starts a process.
    for (const { consented, key } of pod.placed.values()) {
      if (consented) await attempt('RetentionFailed', consented.expireSessions(), key);
    }
  };

  for (await pause(ROUND_MS, signal); !signal.aborted; await pause(ROUND_MS, signal)) {
    pod.replicator.copies.dropExpired();
    for (const holder of pod.placed.values()) void attempt('ExpiryFailed', holder.expire(), holder.key);
    tidying ??= tidy().finally(() => (tidying = undefined));
  }
}
