export type Permission = { allow: true } | { allow: false; reason: string };

/** Whom a worker's requests are made for. The gateway fixes it per socket; nothing in it comes from the worker. */
export interface Scope {
  /** The holder's public key. */
  readonly holder: string;
  /** The tool servers that this worker may use. */
  readonly servers: readonly string[];
  /** Whether `<server>.<call>` is left out of the tool list. */
  hidden(tool: string): boolean;
  /** Decides and records. No byte of the call leaves before it resolves, and a rejection denies. */
  decide(tool: string, args: Record<string, unknown>, signal: AbortSignal): Promise<Permission>;
  mayCallModel(): boolean;
  /** Called once for each model request that may have cost tokens, before its reply ends. */
  meter(tokens: number): void;
  onPaymentRequired(): void;
  onNeedsHolder(server: string, message: string): void;
  redact(text: string): string;
  /** Ends every request in flight. */
  readonly signal: AbortSignal;
}
