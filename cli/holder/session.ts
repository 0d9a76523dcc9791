import { attestationReasons } from '../../egress/evidence/attestation-error.ts';
import type { Attested } from '../../egress/identity/attested.ts';
import { refusalOfRuntime, type Consent } from '../../gateway/api/consent.ts';
import type { HolderClient } from '../../gateway/api/holder-client.ts';
import type { Overview } from '../../gateway/api/holder.ts';
import type { LedgerHead } from '../../gateway/api/ids.ts';
import { messageOf, Refusal, UsageError } from '../failure.ts';
import type { HolderOptions } from '../options.ts';
import { warn } from '../output.ts';
import { nameOfPlace, type Enrolment } from '../wallet/enrolment.ts';
import { Wallet } from '../wallet/wallet.ts';
import { explainFailure, PodConnection } from './connection.ts';
import { adviceFor } from './phases.ts';
import { routeFor, type Destination } from './route.ts';

export function matchingEnrolments(wallet: Wallet, { namespace, harness }: HolderOptions): Enrolment[] {
  return wallet.enrolments.filter(
    (enrolment) =>
      (namespace ?? enrolment.namespace) === enrolment.namespace &&
      (harness ?? enrolment.harness) === enrolment.harness,
  );
}

export function chosenEnrolment(wallet: Wallet, options: HolderOptions): Enrolment | undefined {
  const matches = matchingEnrolments(wallet, options);
  if (matches.length < 2) return matches[0];
  throw new UsageError(`This wallet knows ${matches.map(nameOfPlace).join(', ')}. Choose with -n and --harness.`);
}

export function notEnrolled(wallet: Wallet): Refusal {
  const known = wallet.enrolments.map(nameOfPlace).join(', ');
  return new Refusal(
    `This wallet has not consented to ${known ? `that harness, only to ${known}` : 'any harness'}. Run "holdfast join LINK" or "holdfast consent".`,
  );
}

export function requireCovered(consent: Consent, pod: Attested): void {
  const reason = refusalOfRuntime(consent, pod);
  if (!reason) return;
  throw new Refusal(
    `Your consent does not cover this pod, so nothing was sent to it. ${attestationReasons[reason]} Run "holdfast consent" to see what changed.`,
  );
}

/** An enrolled wallet, talking to a pod that its consent covers. */
export class Session {
  readonly wallet: Wallet;
  readonly destination: Destination;
  readonly connection: PodConnection;

  private constructor(wallet: Wallet, destination: Destination, connection: PodConnection) {
    this.wallet = wallet;
    this.destination = destination;
    this.connection = connection;
  }

  static async open(options: HolderOptions, opened?: Wallet): Promise<Session> {
    const wallet = opened ?? (await Wallet.open(options));
    const enrolment = chosenEnrolment(wallet, options);
    if (!enrolment) throw notEnrolled(wallet);
    const { namespace, harness } = enrolment;
    const destination = { namespace, harness, route: await routeFor(enrolment.route, options) };
    const connection = await PodConnection.to(destination, wallet.key, (pod) =>
      requireCovered(session.enrolment.consent, pod),
    );
    const session: Session = new Session(wallet, destination, connection);
    return session;
  }

  get client(): HolderClient {
    return this.connection.client;
  }

  get enrolment(): Enrolment {
    const enrolment = this.wallet.enrolmentAt(this.destination);
    if (!enrolment) throw notEnrolled(this.wallet);
    return enrolment;
  }

  /** With `after`, waits for the next change. */
  async overview(after?: Overview, signal?: AbortSignal, waitSeconds = 25): Promise<Overview> {
    const input = { ledgerHead: this.enrolment.ledgerHead, ...(after && { after: after.revision, waitSeconds }) };
    // A route that has gone silent must not hold a watcher for minutes.
    const deadline = AbortSignal.timeout((waitSeconds + 20) * 1000);
    const overview = await this.client
      .call('overview', input, signal ? AbortSignal.any([signal, deadline]) : deadline)
      .catch((error: unknown) => {
        throw explainFailure(error, this.destination);
      });
    if (overview.state.phase === 'Consented') await this.remember(overview.state.ledger?.head);
    return overview;
  }

  /** Runs `work` and closes. Unless `anyPhase`, refuses while the folder is out of use. */
  async run<T>(work: Work<T>, { anyPhase = false } = {}): Promise<T> {
    try {
      const overview = await this.overview();
      if (!anyPhase) requireConsented(overview);
      return await work(this, overview);
    } finally {
      await this.connection.close();
    }
  }

  /** The newest head is what later shows that an old copy of the disk was put back. */
  async remember(ledgerHead: LedgerHead | undefined): Promise<void> {
    const isNewer = (known?: Enrolment) => (ledgerHead?.seq ?? 0) > (known?.ledgerHead?.seq ?? 0);
    if (!isNewer(this.enrolment)) return;
    const { enrolment: id } = this.enrolment.consent;
    await this.wallet
      .update(this.destination, (current) =>
        current?.consent.enrolment === id && isNewer(current) ? { ...current, ledgerHead } : current,
      )
      .catch((error: unknown) => warn(`the wallet could not note the ledger's head: ${messageOf(error)}`));
  }
}

export type Work<T> = (session: Session, overview: Overview) => Promise<T> | T;

export function requireConsented({ state }: Overview): void {
  if (state.phase !== 'Consented') throw new Refusal(adviceFor(state));
}

export async function withSession<T>(options: HolderOptions, work: Work<T>): Promise<T> {
  return (await Session.open(options)).run(work);
}
