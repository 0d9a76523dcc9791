import { execFile } from 'node:child_process';
import type { Overview } from '../../gateway/api/holder.ts';
import { messageOf, Refusal } from '../failure.ts';
import { interruption } from '../interrupt.ts';
import type { HolderOptions } from '../options.ts';
import { print, printJson, warn } from '../output.ts';
import { formatTime } from '../time-text.ts';
import { visibleLine } from '../visible-text.ts';
import { nameOfPlace } from '../wallet/enrolment.ts';
import { Wallet } from '../wallet/wallet.ts';
import { shortId, titleOf } from './ask-view.ts';
import { keepConsent, mendConsent, type Sighting } from './keeper.ts';
import { phaseAdvice } from './phases.ts';
import { matchingEnrolments, notEnrolled, requireConsented, Session } from './session.ts';

export interface ServeOptions extends HolderOptions {
  once?: boolean;
  notify?: string;
}

export async function serveWallet(options: ServeOptions): Promise<void> {
  const wallet = await Wallet.open(options);
  const enrolments = matchingEnrolments(wallet, options);
  if (enrolments.length === 0) throw notEnrolled(wallet);
  const standing = enrolments.filter(({ revokedAt }) => revokedAt === undefined);
  if (standing.length === 0) throw new Refusal(phaseAdvice.Revoked);

  const signal = interruption();
  const sessions = await Promise.all(
    standing.map(({ namespace, harness }) => Session.open({ ...options, namespace, harness }, wallet)),
  );
  await Promise.all(
    sessions.map(async (session) => {
      const report = announcer(nameOfPlace(session.destination), options);
      try {
        await (options.once ? checkOnce(session, report) : keepConsent(session, signal, report));
      } catch (failure) {
        report({ failure });
        process.exitCode = 1;
      } finally {
        await session.connection.close();
      }
    }),
  );
}

async function checkOnce(session: Session, report: (sighting: Sighting) => void): Promise<void> {
  let overview = await session.overview();
  const mended = await mendConsent(session, overview);
  if (mended) {
    report({ mended });
    overview = await session.overview();
  }
  requireConsented(overview);
  report({ overview });
}

/** Says each thing once: a state when it changes, an ask when it is new. */
function announcer(harness: string, { output, notify }: ServeOptions): (sighting: Sighting) => void {
  let standing = '';
  let announced = new Set<string>();

  const say = (event: string, message: string, more = {}) => {
    const time = formatTime(Date.now());
    if (output === 'json') printJson({ time, harness, event, message, ...more }, 0);
    else print(`${time} ${harness}: ${visibleLine(message)}`);
  };
  const stand = (event: string, message: string) => {
    if (message !== standing) say(event, (standing = message));
  };
  const announce = ({ asks }: Overview) => {
    const fresh = asks.filter(({ id }) => !announced.has(id));
    announced = new Set(asks.map(({ id }) => id));
    for (const ask of fresh) say('ask', `${titleOf(ask)}. See "holdfast asks ${shortId(ask)}".`, { id: ask.id });
    if (!notify || fresh.length === 0) return;
    execFile(notify, ['Holdfast: something is waiting for your answer.'], { timeout: 30_000 }, (error) => {
      if (error) warn(`--notify failed: ${error.message}`);
    });
  };

  return (sighting) => {
    if ('failure' in sighting) return stand('error', messageOf(sighting.failure));
    if ('mended' in sighting) return say(sighting.mended, `Your consent was ${sighting.mended}.`);
    const { phase } = sighting.overview.state;
    stand(phase, phaseAdvice[phase]);
    if (phase === 'Consented') announce(sighting.overview);
  };
}
