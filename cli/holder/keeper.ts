import { setTimeout as sleep } from 'node:timers/promises';
import { DAY } from '../../crds/duration.ts';
import type { Overview } from '../../gateway/api/holder.ts';
import { Refusal } from '../failure.ts';
import { warn } from '../output.ts';
import { formatTime } from '../time-text.ts';
import { issueConsent, sendGrant } from './grant.ts';
import type { Session } from './session.ts';
import { laterConsent } from './terms.ts';

const RENEW_WITHIN_MS = 30 * DAY;
const MAX_RETRY_MS = 5000;
/** A busy holder changes many times a second, and each change of the ledger is a write to the wallet. */
const MIN_ROUND_MS = 200;

const warned = new WeakSet<Session>();

export type Mending = 'restored' | 'renewed';

/** Restores or renews the consent that the holder gave. It never widens one, nor revives one that has ended. */
export async function mendConsent(session: Session, overview: Overview): Promise<Mending | undefined> {
  const { state, consent: inForce } = overview;
  const { wallet, connection, destination } = session;
  await wallet.reload();
  const { enrolment } = session;
  const { consent, ledgerHead, revokedAt } = enrolment;
  if (revokedAt !== undefined) return undefined;
  const left = consent.expiresAt - Date.now();

  if (state.phase === 'AwaitingWallet') {
    if (left <= 0) throw new Refusal('Your consent has expired. Run "holdfast consent".');
    // With its old date, so that the pod refuses it if another copy of this wallet has revoked it since.
    await sendGrant(wallet, connection, consent, { ledgerHead });
    return 'restored';
  }
  // Terms that another copy of this wallet set later are for that copy to renew, but it may be lost.
  const later = laterConsent(overview, consent);
  if (later && later.expiresAt - Date.now() <= RENEW_WITHIN_MS && !warned.has(session)) {
    warned.add(session);
    warn(
      `a consent from another copy of this wallet ends at ${formatTime(later.expiresAt)}. To renew it from here, run "holdfast consent"`,
    );
  }
  if (state.phase !== 'Consented' || inForce?.issuedAt !== consent.issuedAt || left > RENEW_WITHIN_MS) return undefined;
  const renewed = issueConsent(wallet, consent, enrolment);
  await sendGrant(wallet, connection, renewed, { ledgerHead });
  await wallet.update(destination, (current) =>
    current?.consent.issuedAt === consent.issuedAt ? { ...current, consent: renewed } : current,
  );
  return 'renewed';
}

export type Sighting = { overview: Overview } | { mended: Mending } | { failure: unknown };

/** Follows the pod and keeps the consent alive, through any failure, until `signal` aborts. */
export async function keepConsent(session: Session, signal: AbortSignal, report: (sighting: Sighting) => unknown) {
  let overview: Overview | undefined;
  let pause = MIN_ROUND_MS;
  while (!signal.aborted) {
    try {
      await session.wallet.reload();
      overview = await session.overview(overview, signal);
      const mended = await mendConsent(session, overview);
      await report(mended ? { mended } : { overview });
      if (mended) overview = undefined;
      pause = MIN_ROUND_MS;
    } catch (failure) {
      if (signal.aborted) return;
      await report({ failure });
      overview = undefined;
      pause = Math.min(pause * 2, MAX_RETRY_MS);
    }
    await sleep(pause, undefined, { signal }).catch(() => undefined);
  }
}
