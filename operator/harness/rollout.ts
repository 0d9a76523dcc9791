export interface PodFacts {
  name: string;
  outdated: boolean;
  /** `cutOff` runs, and may hold consents, but does not answer the operator. `down` holds none. */
  contact: 'serving' | 'pending' | 'cutOff' | 'down';
  /** It serves every holder that is placed on it, and none is moving. */
  settled: boolean;
  /** Consents that would be lost with it. */
  uncopied: number;
  draining: boolean;
  busy: boolean;
}

export type RolloutStep =
  { kind: 'done' | 'wait' } | { kind: 'drain' | 'replace'; pod: string } | { kind: 'uncopied'; holders: number };

/** The one next thing to do. `pods` are in order of ordinal, with undefined for each that is missing or going. */
export function nextRolloutStep(pods: (PodFacts | undefined)[], forced: boolean): RolloutStep {
  const outdated = pods.filter((pod) => pod?.outdated).reverse() as PodFacts[];
  // A pod that never started is what a corrected spec is for, so it does not wait its turn.
  const broken = outdated.find(({ contact }) => contact === 'down');
  if (broken) return { kind: 'replace', pod: broken.name };

  const next = outdated.find(({ draining }) => draining) ?? outdated[0];
  if (!next) return { kind: 'done' };
  // Not even by force while the last replacement is unwell: a bad runtime must stop at one pod.
  const steady = (pod?: PodFacts) =>
    pod && (pod.contact === 'serving' ? pod.settled : pod.contact === 'cutOff' && pod.outdated);
  if (!pods.every(steady)) return { kind: 'wait' };
  if (next.uncopied > 0 && !forced) return { kind: 'uncopied', holders: next.uncopied };
  if (next.contact === 'serving' && (!next.draining || next.busy)) return { kind: 'drain', pod: next.name };
  return { kind: 'replace', pod: next.name };
}
