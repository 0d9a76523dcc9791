/** The request was understood and declined, or could not be carried out. Exit 1. */
export class Refusal extends Error {
  override name = 'Refusal';
}

/** The command was called wrongly. Exit 2. */
export class UsageError extends Error {
  override name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}
