import type { Rig } from './rig/rig.ts';

/** One experiment. It sets up what it needs, removes it again, and throws rather than report work that was not done. */
export interface Trial<Figure extends string = string> {
  title: string;
  /** It mostly waits, so the trials after it start at once. */
  inBackground?: boolean;
  run(rig: Rig): Promise<Record<Figure, number>>;
}

export interface Source {
  trial: Trial;
  figure: string;
}

export function from<Figure extends string>(trial: Trial<Figure>, figure: NoInfer<Figure>): Source {
  return { trial, figure };
}

/** Bounds on ours, or on ours divided by the peer's when the row has a peer. */
export type Aim = { atMost: number } | { atLeast: number };

export interface Row {
  name: string;
  unit: string;
  ours: Source;
  peer?: Source;
  aim?: Aim;
}
