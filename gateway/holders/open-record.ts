import { constants } from 'node:fs';
import { join } from 'node:path';
import { GatewayRefusal } from '../api/rpc.ts';
import type { JournalRecord } from '../journal/journal.ts';
import { createJournal, openJournal } from '../journal/open-journal.ts';
import type { Services } from '../pod/services.ts';
import { HolderRecord } from '../record/holder-record.ts';
import type { Folder } from '../sealing/folder.ts';
import { createPlainFile, openPlainFile } from '../volume/plain-file.ts';
import type { OpenGrant } from './open-grant.ts';

/** In clear, so that a wallet restored from its seed can learn which key to derive. */
const ENROLMENT_FILE = 'enrolment';

export interface Opened {
  record: JournalRecord;
  folder: Folder;
}

/** Makes a folder only with `endorsement`, which only the wallet's one-time request carries. */
export async function openRecord(
  pod: Services,
  { holder, consent, grant }: OpenGrant,
  limitBytes: number,
  endorsement?: string,
): Promise<Opened> {
  const dir = pod.volume.holderDir(holder);
  const folderKey = Buffer.from(grant.folderKey, 'base64url');
  const options = { dir, folderKey, ledgerReaders: pod.runtime.auditors, hasSink: () => pod.hasLedgerSink };
  const folder = pod.volume.folder(holder, folderKey, limitBytes);
  try {
    if (await HolderRecord.exists(dir)) return { folder, record: await openJournal(options) };
    if (endorsement === undefined) {
      throw new GatewayRefusal(
        'FolderMissing',
        'Your folder is not on this pod. Ask the platform team to restore its volume.',
      );
    }
    await folder.create();
    await using enrolment = await createPlainFile(join(dir, ENROLMENT_FILE));
    await enrolment.writeFile(consent.enrolment);
    await enrolment.sync();
    return { folder, record: await createJournal(options, endorsement, pod.image.starterSkills) };
  } catch (error) {
    await folder.close();
    throw error;
  }
}

export async function enrolmentOf(pod: Services, holder: string): Promise<string | undefined> {
  try {
    await using file = await openPlainFile(join(pod.volume.holderDir(holder), ENROLMENT_FILE), constants.O_RDONLY);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(64));
    return buffer.toString('utf8', 0, bytesRead);
  } catch {
    return undefined;
  }
}
