import type { Attested } from '../../egress/identity/attested.ts';
import { platformClassOf } from '../../egress/identity/configuration.ts';
import { Refusal } from '../failure.ts';
import { nameOfPlace, type Enrolment, type Place } from '../wallet/enrolment.ts';
import type { Wallet } from '../wallet/wallet.ts';
import type { Terms } from './grant.ts';
import { phaseAdvice } from './phases.ts';

export interface FolderWishes {
  newFolder?: boolean;
  acceptRestore?: boolean;
  movedFrom?: Place;
}

export interface FolderChoice extends Pick<Terms, 'enrolment' | 'platformClass'>, Pick<Enrolment, 'ledgerHead'> {
  create: boolean;
  /** For the consent screen. */
  consequence: string;
}

/** Which folder's key to send. `onPod` is the enrolment id that the pod found on its disk, which the host can alter. */
export function chooseFolder(
  wallet: Wallet,
  place: Place,
  pod: Attested,
  onPod: string | undefined,
  wishes: FolderWishes,
): FolderChoice {
  const known = wallet.enrolmentAt(place) ?? (wishes.movedFrom && wallet.enrolmentAt(wishes.movedFrom));
  const platformClass = platformClassOf(pod.platform);

  if (onPod === undefined) {
    if ((known ?? wishes.movedFrom) && !wishes.newFolder) throw new Refusal(phaseAdvice.FolderMissing);
    const consequence = 'A new, empty folder will be made for you.';
    return { enrolment: wallet.newEnrolmentId(place), platformClass, create: true, consequence };
  }
  if (wishes.newFolder) {
    throw new Refusal('The pod has a folder of yours. Leave out --new-folder, or first run "holdfast folder destroy".');
  }
  const madeHere = wallet.madeEnrolmentId(wishes.movedFrom ?? place, onPod);
  // An id that was tampered with must not lock out a wallet that knows the right one.
  if (known && (known.consent.enrolment === onPod || !madeHere)) {
    const { consent, ledgerHead } = known;
    if (consent.platformClass === 'hardware' && platformClass === 'simulated') {
      throw new Refusal('Your folder was made on confidential hardware, so its key never goes to a simulated pod.');
    }
    const consequence =
      consent.platformClass === platformClass
        ? 'The pod will get the key of your folder.'
        : 'Your folder was made on a simulated pod, whose host may have kept its key. Export it, destroy it and start anew to be protected.';
    return {
      enrolment: consent.enrolment,
      platformClass: consent.platformClass,
      ledgerHead,
      create: false,
      consequence,
    };
  }
  if (!madeHere) {
    throw new Refusal(
      `The pod claims a folder that this wallet did not make for ${nameOfPlace(wishes.movedFrom ?? place)}, so no key was sent. If its volume came from another harness, name that with --moved-from NAMESPACE/HARNESS.`,
    );
  }
  if (known && !wishes.acceptRestore) {
    throw new Refusal(
      'The pod has another folder of yours than this wallet last used. To use it, pass --accept-restore.',
    );
  }
  const consequence = 'The pod has a folder that this wallet made earlier, and will get its key.';
  return { enrolment: onPod, platformClass, create: false, consequence };
}
