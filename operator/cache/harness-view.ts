import { annotations } from '../../crds/annotations.ts';
import { harnessSpecSchema, type Harness } from '../../crds/harness.ts';
import { fieldName, parseInput } from '../../crds/parse-input.ts';
import { checked, userViewOf, type UserObject, type UserView } from './user-object.ts';

export type RawHarness = UserObject<Harness['spec']>;

export interface HarnessView extends UserView {
  /** With a `problem`, only as far as the API server checks it. */
  spec: Harness['spec'];
  problem: string | undefined;
  /** The generation whose rollout goes ahead although it is blocked. */
  forcedGeneration: string | undefined;
}

export function harnessView(raw: RawHarness, previous: HarnessView | undefined): HarnessView {
  const own = { ...userViewOf(raw), forcedGeneration: raw.metadata.annotations?.[annotations.forceUpgrade] };
  if (previous?.generation === own.generation) return { ...previous, ...own };
  const { value, problem } = checked(() =>
    parseInput(harnessSpecSchema, raw.spec, (path) => ({ field: fieldName(['spec', ...path]) })),
  );
  return { ...own, spec: value ?? raw.spec, problem };
}
