import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';

export interface Program {
  name: string;
  command: string[];
}

/** Keeps one program running, with its output in `<logDir>/<name>.log`. It cannot outlive this process. */
export class Daemon {
  readonly #command: string[];
  readonly #logFile: string;
  #child: ChildProcess;
  #revival?: NodeJS.Timeout;

  constructor({ name, command }: Program, logDir: string) {
    this.#command = command;
    this.#logFile = join(logDir, `${name}.log`);
    this.#child = this.#spawn();
  }

  /** Kills the program outright, as a crash would. */
  async stop(): Promise<void> {
    clearTimeout(this.#revival);
    this.#child.removeAllListeners('exit');
    if (this.#child.kill('SIGKILL')) await once(this.#child, 'exit');
  }

  start(): void {
    this.#child = this.#spawn();
  }

  #spawn(): ChildProcess {
    const log = openSync(this.#logFile, 'a');
    const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...this.#command], { stdio: ['ignore', log, log] });
    closeSync(log);
    return child.once('exit', () => {
      this.#revival = setTimeout(() => this.start(), 1000);
    });
  }
}
