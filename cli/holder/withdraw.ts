import { messageOf, Refusal } from '../failure.ts';
import type { ConfirmOptions, HolderOptions } from '../options.ts';
import { emit, note } from '../output.ts';
import { confirm } from '../prompt.ts';
import { nameOfPlace } from '../wallet/enrolment.ts';
import { timeAfter } from './grant.ts';
import { Session } from './session.ts';

export async function revoke(options: HolderOptions): Promise<void> {
  const session = await Session.open(options);
  const { wallet, destination, client, connection } = session;
  const harness = nameOfPlace(destination);
  const at = timeAfter(session.enrolment);
  try {
    // First, so that "wallet serve" gives nothing back even if the pod cannot be told.
    await wallet.update(destination, (current) => current && { ...current, revokedAt: at });
    const { ledgerHead } = await session
      .overview()
      .then(() => client.call('revoke', { at }))
      .catch((error: unknown) => {
        throw new Refusal(
          `The pod was NOT told, so your agents may still be running. Try again, or have your Holder deleted. ${messageOf(error)}`,
        );
      });
    await session.remember(ledgerHead);
  } finally {
    await connection.close();
  }
  emit(
    options,
    { harness, revoked: true },
    `Revoked your consent to ${harness}. Your agents have stopped, and your folder is locked and kept.`,
  );
}

export async function destroyFolder(options: HolderOptions & ConfirmOptions): Promise<void> {
  const session = await Session.open(options);
  const harness = nameOfPlace(session.destination);
  await session.run(
    async () => {
      note(
        `This deletes your agents, skills, files and sessions on ${harness}. "holdfast folder export" keeps a copy.`,
      );
      await confirm(options, 'It cannot be undone.', 'destroy');
      await session.client.call('destroy', {});
      await session.wallet.update(session.destination, () => undefined);
    },
    { anyPhase: true },
  );
  emit(options, { harness, destroyed: true }, `Destroyed your folder on ${harness}.`);
}
