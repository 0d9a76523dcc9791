import { RecordTooNew } from '../record/errors.ts';
import { HolderRecord, type RecordOptions } from '../record/holder-record.ts';
import type { JournalEvent } from './events.ts';
import type { JournalRecord } from './journal.ts';
import { reduce } from './reduce.ts';
import { emptyJournal, JOURNAL_VERSION, type JournalState } from './state.ts';

type Options = Omit<RecordOptions<JournalState, JournalEvent>, 'reduce'>;

export function createJournal(
  options: Options,
  endorsement: string,
  starterSkills: JournalState['skills'],
): Promise<JournalRecord> {
  return HolderRecord.create({ ...options, reduce, endorsement, initial: emptyJournal(starterSkills) });
}

export async function openJournal(options: Options): Promise<JournalRecord> {
  const record = await HolderRecord.open({ ...options, reduce });
  const { version } = record.state;
  if (version > JOURNAL_VERSION) {
    await record.close();
    throw new RecordTooNew(`The record's journal has version ${version}. Run a newer runtime image.`);
  }
  return record;
}
