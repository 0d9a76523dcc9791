import { MAX_BATCH_COMMANDS, type Command, type CommandResult } from '../../gateway/api/control.ts';

interface Pending {
  command: Command;
  resolve(result: CommandResult): void;
  reject(error: unknown): void;
}

/** Whatever is sent in one turn of the event loop travels in one request. No batch waits for an earlier one. */
export class CommandBatcher {
  readonly #deliver: (commands: Command[]) => Promise<CommandResult[]>;
  #pending: Pending[] = [];

  constructor(deliver: (commands: Command[]) => Promise<CommandResult[]>) {
    this.#deliver = deliver;
  }

  send(command: Command): Promise<CommandResult> {
    return new Promise((resolve, reject) => {
      if (this.#pending.length === 0) setImmediate(() => void this.#flush());
      if (this.#pending.push({ command, resolve, reject }) === MAX_BATCH_COMMANDS) void this.#flush();
    });
  }

  async #flush(): Promise<void> {
    const batch = this.#pending;
    if (batch.length === 0) return;
    this.#pending = [];
    try {
      const results = await this.#deliver(batch.map(({ command }) => command));
      for (const [index, pending] of batch.entries()) {
        const result = results[index];
        if (result) pending.resolve(result);
        else pending.reject(new Error(`The pod gave no result for ${pending.command.type}.`));
      }
    } catch (error) {
      for (const pending of batch) pending.reject(error);
    }
  }
}
