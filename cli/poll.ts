import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from './failure.ts';
import { note } from './output.ts';

/** Something that is expected to come right by itself. The message says what is awaited. */
export class NotYet extends Refusal {
  override name = 'NotYet';
}

/** Repeats `attempt` while it throws `NotYet`. When time is up, the last of those is the failure. */
export async function poll<T>(seconds: number, attempt: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + seconds * 1000;
  let said = '';
  for (let pause = 50; ; pause = Math.min(pause * 1.5, 1000)) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof NotYet) || performance.now() >= deadline) throw error;
      if (pause === 1000 && error.message !== said) note(`Waiting: ${(said = error.message)}`);
    }
    await sleep(pause);
  }
}
