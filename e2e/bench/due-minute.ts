import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE } from '../../crds/duration.ts';

/** For the machine to fall quiet between the set-up and the due time. */
const CALM_MS = 2000;

/**
 * Has `arrange` make things that fall due on one whole minute, and resolves just before that minute.
 * If the set-up overruns, it is undone and made again for a later one.
 */
export async function arrangeForOneMinute<Made extends AsyncDisposable>(
  allowanceMs: number,
  arrange: (cron: string) => Promise<Made>,
): Promise<{ due: number; made: Made }> {
  const started = Date.now();
  const due = new Date(Math.ceil((started + allowanceMs + CALM_MS) / MINUTE) * MINUTE);
  const made = await arrange(`${due.getUTCMinutes()} ${due.getUTCHours()} * * *`);
  const tookMs = Date.now() - started;
  if (Date.now() + CALM_MS > due.getTime()) {
    await made[Symbol.asyncDispose]();
    return arrangeForOneMinute(tookMs * 1.5, arrange);
  }
  await sleep(due.getTime() - Date.now() - CALM_MS);
  return { due: due.getTime(), made };
}
