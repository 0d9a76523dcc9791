import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from './plain-file.ts';

const PATIENCE_MS = 30_000;

/** The kernel frees devices, keys and control groups a moment after their last user has gone. */
export async function whenFree<T>(attempt: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let pause = 1; ; pause = Math.min(pause * 2, 100)) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, 'EBUSY', 'EAGAIN') || performance.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}
