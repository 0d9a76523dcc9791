import type { HolderPhase } from '../api/state.ts';
import type { PlacedHolder } from '../holders/placed-holder.ts';
import type { Services } from '../pod/services.ts';
import type { Link } from './link.ts';

/**
 * Freezes, copies and tombstones. The target puts its copy in use only when the operator, having seen the tombstone,
 * places the holder there. So however this is cut short, exactly one copy is in use or about to be.
 */
export async function moveHolder(
  pod: Services,
  holder: PlacedHolder,
  target: Link,
  calledOff: AbortSignal,
): Promise<void> {
  const { volume, events, changes } = pod;
  const { key, phase: before } = holder;
  const report = (move: PlacedHolder['move']) => {
    holder.move = move;
    changes.mark(key);
  };
  report({ movingTo: target.sibling.name });
  // A tombstone that was begun cannot be taken back: the next attempt finishes it.
  let committed = before === 'Moving';
  try {
    const consent = holder.grant?.consent;
    if (consent && !(await target.allowedBy(consent))) throw new MoveRefused();
    await holder.suspend('Moving');
    const presence = await volume.presenceOf(key);
    if (presence === 'present' || presence === 'frozen') {
      await volume.freeze(key);
      await target.sendFolder(key, volume.exportHolder(key), calledOff);
    } else if (presence === 'absent') await target.announce(key);
    // After the freeze, so that the target holds the record against its very last head.
    const { grant } = holder;
    if (grant && !((await target.allowedBy(grant.consent)) && (await target.keep([grant.grant])).includes(key))) {
      throw new MoveRefused();
    }
    calledOff.throwIfAborted();
    committed = true;
    if (presence !== 'absent') await volume.tombstone(key);
    holder.movedAway();
    report({});
  } catch (error) {
    if (!calledOff.aborted) events.fault('MoveFailed', error, key);
    if (!committed && holder.phase === 'Moving') await resume(pod, holder, before, calledOff);
    report({ moveFailed: true });
  }
}

async function resume(pod: Services, holder: PlacedHolder, before: HolderPhase, calledOff: AbortSignal): Promise<void> {
  try {
    if ((await pod.volume.presenceOf(holder.key)) === 'frozen') await pod.volume.thaw(holder.key);
    await holder.suspend(before === 'Consented' ? 'AwaitingWallet' : before);
    if (holder.grant && !calledOff.aborted) await holder.consent(holder.grant, { from: 'sibling' });
  } catch (error) {
    pod.events.fault('ResumeFailed', error, holder.key);
  }
}

class MoveRefused extends Error {
  override readonly name = 'TargetNotConsentedTo';
}
