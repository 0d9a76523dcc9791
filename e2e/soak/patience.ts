import { waitFor } from '../cluster/wait.ts';

/** Outlasts any one fault, on a busy machine too. */
const options = { timeoutMs: 240_000, intervalMs: 500 };

export function until<T>(what: string, probe: () => T | Promise<T>) {
  return waitFor(what, probe, options);
}

/** Repeats an action until it ends without an error: any call may meet a fault of another lane. */
export async function insist<T>(what: string, action: () => Promise<T>): Promise<T> {
  return (await until(what, async () => ({ value: await action() }))).value;
}
