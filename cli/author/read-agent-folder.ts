import { opendir } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { MAX_DEFINITION_BYTES } from '../../crds/agent.ts';
import { type Files, isDefinitionPath, parseAgentFolder } from '../../crds/agent-folder.ts';
import { InputError, inFolder } from '../../crds/input-error.ts';
import { policyWarnings } from '../../crds/policy-warnings.ts';
import { DEFAULT_RUNS_PER_DAY, scheduleOf } from '../../crds/schedule.ts';
import { scheduleWarnings } from '../../crds/schedule-warnings.ts';
import { MAX_FILE_BYTES, isClutter } from '../../crds/skill.ts';
import { warn } from '../output.ts';
import { explainFileError, readTextFile } from './text-file.ts';

const MAX_ENTRIES = 20_000;

/** The definition's files, read without following any link. Whatever else the folder holds is listed, as empty. */
export async function readFolderFiles(folder: string): Promise<Files> {
  const files = new Map<string, string>();
  const pending = [''];
  let [entries, bytes] = [0, 0];
  for (const parent of pending) {
    const directory = await opendir(join(folder, parent)).catch((error: unknown) => {
      throw explainFileError(error, join(folder, parent));
    });
    for await (const entry of directory) {
      const path = parent + entry.name;
      const file = join(folder, path);
      if (isClutter(entry.name)) continue;
      if (!isDefinitionPath(path)) {
        files.set(path, '');
      } else if (entry.isDirectory()) {
        pending.push(`${path}/`);
      } else if (entry.isFile()) {
        const text = await readTextFile(file, MAX_FILE_BYTES);
        files.set(path, text);
        bytes += Buffer.byteLength(text);
      } else {
        throw new InputError('is a link or a special file', { file, fix: 'Put a copy of the contents in its place.' });
      }
      if (++entries > MAX_ENTRIES || bytes > MAX_DEFINITION_BYTES) {
        const excess = entries > MAX_ENTRIES ? `${MAX_ENTRIES} entries` : '1 MiB of instructions and skills';
        throw new InputError(`holds more than ${excess}`, { file: folder, fix: 'Shorten or remove some files.' });
      }
    }
  }
  return Object.fromEntries(files);
}

/** Warns on standard error of whatever is valid, but probably not meant. */
export async function readAgentFolder(folder: string, name = basename(resolve(folder))) {
  const files = await readFolderFiles(folder);
  const { definition, paused, warnings } = inFolder(folder, () => parseAgentFolder(name, files));
  const schedule = scheduleOf(definition, Date.now(), definition.limits.runsPerDay ?? DEFAULT_RUNS_PER_DAY);
  warnings.push(...scheduleWarnings(schedule), ...policyWarnings(definition.policy, definition.trigger?.feed));
  for (const warning of warnings) warn(warning);
  return { definition, paused };
}
