import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { digestOf } from '../../crds/digest.ts';
import { parseQuantity } from '../../crds/quantity.ts';
import { readArchive, writeArchive } from '../../gateway/api/archive.ts';
import { writeAtomically } from '../atomic-file.ts';
import { Refusal } from '../failure.ts';
import type { ConfirmOptions, HolderOptions } from '../options.ts';
import { emit, note, quantity, table } from '../output.ts';
import { confirm } from '../prompt.ts';
import { storeAgent } from './agent-files.ts';
import { notingDamage, reportDamage, warnOfSkipped } from './archive.ts';
import { describeTrigger } from './ask-view.ts';
import { runtimeOf } from './facts.ts';
import { folderFiles, historyIn, readFolderArchive } from './folder-archive.ts';
import { withSession } from './session.ts';

export async function exportFolder(path: string, options: HolderOptions & { force?: boolean }): Promise<void> {
  if (!options.force && existsSync(path)) throw new Refusal(`${path} exists. Name another file, or pass --force.`);
  await withSession(options, async ({ client }) => {
    const contents = await client.call('definitions', {});
    const files = folderFiles(contents, readArchive(await client.downloadArchive(), warnOfSkipped));
    const damaged: string[] = [];
    const archive = writeArchive(notingDamage(files, damaged));
    await writeAtomically(path, archive, { mode: 0o600, replace: options.force ?? false });
    const [agents, skills] = [contents.agents.length, contents.skills.length];
    emit(
      options,
      { path, agents, skills, bytes: (await stat(path)).size, damaged },
      `Wrote ${path}: ${quantity(agents, 'agent')}, ${quantity(skills, 'skill')}, and their history. It is a plain tar file, and is not encrypted.`,
    );
    reportDamage(damaged);
  });
}

export async function importFolder(path: string, options: HolderOptions & ConfirmOptions & { replace?: boolean }) {
  if (!(await stat(path).catch(() => undefined))?.isFile()) throw new Refusal(`There is no file ${path}.`);
  const { history, ...archived } = await readFolderArchive(path);

  await withSession(options, async (session) => {
    const { client } = session;
    const { storage } = runtimeOf(session.connection.pod).limits;
    if (history.bytes > parseQuantity(storage)) {
      const size = Math.ceil(history.bytes / 2 ** 20);
      throw new Refusal(
        `${path} holds ${size} MiB of history, and your folder may hold ${storage}. Ask for more room.`,
      );
    }
    const current = await client.call('definitions', {});
    const verdict = (incoming: object, present: object | undefined, replaceable = true) => {
      if (present === undefined) return 'add';
      if (digestOf(incoming) === digestOf(present)) return 'same';
      return options.replace && replaceable ? 'replace' : 'keep yours';
    };
    const skills = archived.skills.map(({ name, files }) => ({
      kind: 'skill',
      name,
      detail: '',
      action: verdict(files, current.skills.find((skill) => skill.name === name)?.files),
      store: () => client.call('putSkill', { name, files }),
    }));
    const agents = archived.agents.map(({ definition, paused }) => {
      const present = current.agents.find((agent) => agent.definition.name === definition.name);
      return {
        kind: 'agent',
        name: definition.name,
        detail: paused ? 'paused' : `runs ${describeTrigger(definition)}`,
        action: verdict(definition, present?.definition, present?.private),
        store: () => storeAgent(session, definition, paused),
      };
    });
    const steps = [...skills, ...agents];

    if (steps.length > 0) note(table(steps.map(({ action, kind, name, detail }) => [action, kind, name, detail])));
    note(`Files of history to add: ${history.files}. A file that your folder has already stays as it is.`);
    await confirm(options, 'Importing signs these agents as yours.');

    // History first, so that no agent runs without its state.
    if (history.files > 0) await client.uploadArchive(writeArchive(historyIn(path)));
    for (const { action, store } of steps) if (action === 'add' || action === 'replace') await store();

    const kept = steps.filter(({ action }) => action === 'keep yours').length;
    emit(
      options,
      { items: steps.map(({ kind, name, action }) => ({ kind, name, action })), historyFiles: history.files },
      `Imported ${path}.${kept > 0 && !options.replace ? ` Kept ${kept} of yours that differ; --replace takes the archive's.` : ''}`,
    );
  });
}
