/** The request was understood and declined, or could not be carried out. Exit 1. */
export class Refusal extends Error {
  override name = 'Refusal';
}

/** The command was called wrongly. Exit 2. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** A refusal with its HTTP status: the API server's, or one of ours to a browser. */
export class HttpRefusal extends Refusal {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}
