import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { definitionOf } from '../../crds/agent.ts';
import { type Files, SKILLS_FOLDER, renderAgentFolder } from '../../crds/agent-folder.ts';
import { SETTINGS_FILE, readAgentSettings } from '../../crds/agent-settings.ts';
import { InputError, inFolder } from '../../crds/input-error.ts';
import { Refusal } from '../failure.ts';
import { unpack } from '../holder/unpack.ts';
import { type OutputOptions, emit, note, warn } from '../output.ts';
import { readFolderFiles } from './read-agent-folder.ts';
import { chooseOne, readManifests } from './read-manifests.ts';

export interface ExportOptions extends OutputOptions {
  name?: string;
  force?: boolean;
}

/** An agent.yaml that means the same is left alone, with its comments. */
function saysTheSame(path: string, there: string, wanted: string): boolean {
  if (there === wanted || path !== SETTINGS_FILE) return there === wanted;
  const meaning = (text: string) => ({ ...readAgentSettings(text), warnings: [] });
  try {
    return isDeepStrictEqual(meaning(there), meaning(wanted));
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

export async function exportAgent(manifest: string, folder: string, options: ExportOptions): Promise<void> {
  const agent = chooseOne((await readManifests(manifest)).agents, {
    file: manifest,
    kind: 'Agent',
    name: options.name,
  });
  const definition = inFolder(manifest, () => definitionOf(agent));
  const wanted = renderAgentFolder(definition, agent.spec.paused);
  const there: Files = existsSync(folder) ? await readFolderFiles(folder) : {};

  const changed = Object.entries(wanted).filter(([path, text]) => {
    const current = there[path];
    return current === undefined || !saysTheSame(path, current, text);
  });
  const written = changed.map(([path]) => path);
  // Where names ignore case, writing Agent.md's twin would replace it.
  const taken = new Set(Object.keys(there).map((path) => path.normalize().toLowerCase()));
  const replaced = written.filter((path) => taken.has(path.normalize().toLowerCase()));
  if (replaced.length > 0 && !options.force) {
    throw new Refusal(
      `${folder} has its own version of ${replaced.join(', ')}. Nothing was written. ` +
        'Name another folder, or pass --force to replace it.',
    );
  }

  const files = changed.map(([path, text]) => ({ path: path.split('/'), contents: text }));
  await unpack(Readable.from(files), folder, { replace: true });

  for (const path of Object.keys(there).filter((path) => path.startsWith(`${SKILLS_FOLDER}/`) && !(path in wanted))) {
    warn(`${path} is not in the Agent, and was kept. Remove it if the folder should match.`);
  }
  if (basename(resolve(folder)).normalize() !== definition.name) {
    note(`note: an agent takes its folder's name. To keep "${definition.name}", pass it as --name to import or push.`);
  }
  emit(options, { name: definition.name, folder, written, replaced }, () =>
    [`Exported "${definition.name}" to ${folder}.`, ...replaced.map((path) => `Replaced ${path}.`)].join('\n'),
  );
}
