import type { HolderPhase, HolderState } from '../../gateway/api/state.ts';

const missing =
  'The pod does not have your folder. Ask the platform team to restore its volume, or start again with "holdfast consent --new-folder".';

/** What each phase means to an enrolled holder, and what to do about it. */
export const phaseAdvice: Record<HolderPhase, string> = {
  Consented: 'Your consent is in force.',
  AwaitingConsent: missing,
  FolderMissing: missing,
  AwaitingWallet: 'The pod has lost your consent, so your folder is locked. Run "holdfast wallet serve --once".',
  ConsentExpired: 'Your consent has expired, so your folder is locked. Run "holdfast consent".',
  Revoked: 'You revoked your consent, so your folder is locked. Run "holdfast consent" to give it again.',
  RolledBack:
    'The pod has an older copy of your record than was seen before, and runs nothing. If a restore was expected, run "holdfast consent --accept-restore".',
  RecordDamaged: 'Your record on the disk was altered or damaged. Ask the platform team to restore the volume.',
  RecordTooNew: 'A newer runtime wrote your record. Ask the platform team to go back to that runtime.',
  Moving: 'Your folder is moving to another pod. Try again shortly.',
  Moved: 'Your folder has just moved to another pod. Try again shortly.',
};

export function adviceFor({ phase, reclaiming }: HolderState): string {
  return reclaiming && phase === 'AwaitingWallet'
    ? 'The pod has just restarted, and is asking its siblings for your consent. Try again shortly.'
    : phaseAdvice[phase];
}
