import type { MinTcb } from '../../crds/peer-pin.ts';

export type SnpGeneration = 'milan' | 'genoa' | 'turin';

export const snpComponents = ['fmc', 'bootloader', 'tee', 'snp', 'microcode'] as const;
/** `fmc` is 0 before Turin. */
export type SnpLevels = Record<(typeof snpComponents)[number], number>;

/** The firmware level that verified evidence proves. */
export type Tcb =
  { kind: 'snp'; generation: SnpGeneration; levels: SnpLevels } | { kind: 'tdx'; evaluationDataNumber: number };

/** Levels compare only within a generation, so a minimum says nothing about the generations that it leaves out. */
export function meetsMinimum(tcb: Tcb, minimum: MinTcb): boolean {
  if (tcb.kind === 'tdx') return tcb.evaluationDataNumber >= (minimum.tdx?.evaluationDataNumber ?? 0);
  const floor = minimum.snp?.[tcb.generation];
  return snpComponents.every((component) => tcb.levels[component] >= (floor?.[component] ?? 0));
}

/**
 * For a verifier with nobody to ask. Once a minimum names any hardware, the rest is refused:
 * otherwise a host could escape it by moving the pod to an unpatched CPU of another generation.
 */
export function isAdmittedBy(tcb: Tcb, minimum: MinTcb): boolean {
  const named = tcb.kind === 'tdx' ? minimum.tdx : minimum.snp?.[tcb.generation];
  return named ? meetsMinimum(tcb, minimum) : !minimum.snp && !minimum.tdx;
}

/** The minimum that accepts this level and nothing older. */
export function minimumOf(tcb: Tcb): MinTcb {
  return tcb.kind === 'tdx'
    ? { tdx: { evaluationDataNumber: tcb.evaluationDataNumber } }
    : { snp: { [tcb.generation]: tcb.levels } };
}
