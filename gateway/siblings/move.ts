import type { PlacedHolder } from '../holders/placed-holder.ts';
import type { Services } from '../pod/services.ts';
import type { Link } from './link.ts';

/**
 * Freezes, copies and tombstones. The target puts its copy in use only when the operator, having seen the tombstone,
 * places the holder there. So however this is cut short, exactly one copy is in use or about to be.
 */
export async function moveHolder(pod: Services, holder: PlacedHolder, target: Link): Promise<void> {
  const { volume, events, changes } = pod;
  const { key, phase: before } = holder;
  const report = (move: PlacedHolder['move']) => {
    holder.move = move;
    changes.mark(key);
  };
  report({ movingTo: target.sibling.name });
  let copied = false;
  try {
    const consent = holder.grant?.consent;
    if (consent && !(await target.allowedBy(consent))) throw new MoveRefused();
    await holder.suspend('Moving');
    const hasFolder = (await volume.presenceOf(key)) !== 'absent';
    if (hasFolder) {
      await volume.freeze(key);
      await target.sendFolder(key, volume.exportHolder(key));
    }
    // After the freeze, so that the target holds the record against its very last head.
    const grant = holder.grant;
    if (grant && (await target.allowedBy(grant.consent))) await target.call('keep', { grants: [grant.grant] });
    copied = true;
    if (hasFolder) await volume.tombstone(key);
    await holder.release('Moved');
    report({});
  } catch (error) {
    events.fault('MoveFailed', error, key);
    // A tombstone that was begun cannot be taken back: the next attempt finishes it.
    if (!copied && holder.phase === 'Moving') await resume(pod, holder, before);
    report({ moveFailed: true });
  }
}

async function resume(pod: Services, holder: PlacedHolder, before: PlacedHolder['phase']): Promise<void> {
  try {
    if ((await pod.volume.presenceOf(holder.key)) === 'frozen') await pod.volume.thaw(holder.key);
    await holder.suspend(before === 'Consented' ? 'AwaitingWallet' : before);
    if (holder.grant) await holder.consent(holder.grant, { from: 'sibling' });
  } catch (error) {
    pod.events.fault('ResumeFailed', error, holder.key);
  }
}

class MoveRefused extends Error {
  override readonly name = 'TargetNotConsentedTo';
}
