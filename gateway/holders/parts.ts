import type { Journal } from '../journal/journal.ts';
import type { Services } from '../pod/services.ts';
import type { Runs } from '../runs/runs.ts';
import type { FolderFiles } from '../sandbox/folder-files.ts';
import type { Folder } from '../sealing/folder.ts';
import type { Asks } from './asks.ts';
import type { Definitions } from './definitions.ts';
import type { Roster } from './roster.ts';
import type { Terms } from './terms.ts';

/** What runs, feeds and chat share for one consented holder. */
export interface HolderParts {
  pod: Services;
  terms: Terms;
  journal: Journal;
  roster: Roster;
  asks: Asks;
  definitions: Definitions;
  folder: Folder;
  files: FolderFiles;
  runs: Pick<Runs, 'measureStorage'>;
  /** For what the journal does not hold, such as a feed's state. Takes the key of the agent's journal. */
  changed(agent?: string): void;
}
