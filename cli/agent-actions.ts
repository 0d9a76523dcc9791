import type { HolderOptions } from './options.ts';
import { emit } from './output.ts';
import { visibleLine } from './visible-text.ts';

export type Action = 'run' | 'cancel' | 'pause' | 'resume' | 'retry';

export interface ControlOptions extends HolderOptions {
  all?: boolean;
  wait?: boolean;
  cluster?: boolean;
  selector?: string;
  holder?: string;
}

export interface ControlResult {
  name: string;
  ok: boolean;
  message: string;
  run?: string;
  outcome?: string;
}

/** One agent's refusal does not stop the others, but it does fail the command. */
export function reportResults(options: HolderOptions, results: ControlResult[]): void {
  const lines = results.map(({ name, message }) => visibleLine(`${name}: ${message}`));
  emit(options, results, lines.join('\n') || 'There was nothing to do.');
  if (results.some(({ ok }) => !ok)) process.exitCode = 1;
}
