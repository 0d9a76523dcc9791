import type {} from '@deepseek-ai/cordis';
import type { ModelSettings, RunMessage, WorkerKind } from '../../gateway/api/worker.ts';

/** What the gateway has told this worker. dsh boots before any of it is known, so plugins read it when they need it. */
export interface Assignment {
  readonly kind: WorkerKind;
  model?: ModelSettings;
  /** The run in progress, in a routine worker. */
  run?: RunMessage & { startedAt: Date };
  /** In chat: the runs whose logs routine workers are writing. */
  runningElsewhere: ReadonlySet<string>;
}

export function modelOf({ model }: Assignment): ModelSettings {
  if (!model) throw new Error('the gateway has not said which model to use');
  return model;
}

declare module '@deepseek-ai/cordis' {
  interface Context {
    assignment: Assignment;
  }
}
