import { utcDay } from '../../crds/decide.ts';
import { DAY } from '../../crds/duration.ts';
import type { HolderStatus } from '../../crds/status.ts';
import type { HolderView } from '../cache/holder-view.ts';
import { liveCopyOf } from '../harness/pod-facts.ts';
import { timeOf, type Finding } from '../kit/conditions.ts';
import { keyOf } from '../kit/resource.ts';
import type { Report } from '../kit/status-writer.ts';
import { podName } from '../names.ts';
import type { World } from '../world.ts';
import { destinationOf } from './move.ts';
import { placementsOf } from './placement.ts';
import { phaseVerdict, standingOf } from './standing.ts';

export function holderReport(
  holder: HolderView,
  previous: Partial<HolderStatus>,
  now: number,
  world: World,
): Report<HolderStatus> | undefined {
  const { link, state, obstacle } = standingOf(holder, world);
  const verdict = state ? phaseVerdict(state) : obstacle;
  if (!verdict) return undefined;

  const harness = world.caches.harnesses.get(holder.harnessKey);
  // The relay routes by `pod`, so a Holder that merely repeats another's key names none.
  const [home, leftover] = verdict.reason === 'DuplicateKey' ? [] : placementsOf(holder, world);
  const nameOf = (ordinal: number) => podName(holder.harnessKey.slice(holder.namespace.length + 1), ordinal);
  const [from, to] = leftover ? [leftover.ordinal, home?.ordinal] : [home?.ordinal, home?.to];
  const failed: Finding | undefined =
    state?.moveFailed && home?.to !== undefined ? { reason: 'MoveFailed' } : undefined;
  const consented = state?.phase === 'Consented';
  const tokensToday = state && (state.day === utcDay(now) ? state.tokensToday : 0);
  const platform = harness?.spec.runtime.platform;

  return {
    verdict,
    state: consented ? (holder.paused ? 'Paused' : 'Consented') : undefined,
    inherited: obstacle?.health === 'progressing',
    findings: {
      Consented: consented ? { reason: 'Consented', holds: true } : { reason: verdict.reason, holds: false },
      Paused: holder.paused ? { reason: 'Paused' } : undefined,
      StorageFull: state?.storageFull ? { reason: 'StorageFull' } : undefined,
      MoveBlocked:
        failed ?? (harness && home && !holder.purge ? destinationOf(holder, harness, home, world).blocked : undefined),
    },
    fields: {
      pod: home ? nameOf(home.ordinal) : verdict.reason === 'Placing' ? previous.pod : undefined,
      platform,
      consentExpiresAt: timeOf(state?.consentExpiresAt),
      consentCopy: state && liveCopyOf(state, link, world),
      folder: state && (state.folderLocked ? 'Locked' : 'Open'),
      agents: world.caches.agents.groupSize(keyOf(holder)),
      openAsks: state?.openAsks,
      announcedAsks: previous.announcedAsks,
      tokensToday,
      // The last known head stays while the pod is away: it is the cluster's evidence against a rollback.
      ledger: state?.ledger ? { ...state.ledger.head, shipped: state.ledger.shipped } : previous.ledger,
      move: from !== undefined && to !== undefined ? { from: nameOf(from), to: nameOf(to) } : undefined,
    },
    validUntil: tokensToday ? (utcDay(now) + 1) * DAY : undefined,
  };
}
