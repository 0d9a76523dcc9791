import { renderAgentFolder } from '../../crds/agent-folder.ts';
import { definitionDigest, type Definition } from '../../crds/agent.ts';
import { isHistory, readArchive } from '../../gateway/api/archive.ts';
import { agentsDirectory } from '../../gateway/api/folder-layout.ts';
import { readAgentFolder } from '../author/read-agent-folder.ts';
import { Refusal } from '../failure.ts';
import type { ConfirmOptions, HolderOptions } from '../options.ts';
import { emit, note, quantity } from '../output.ts';
import { confirm } from '../prompt.ts';
import { findAgent } from './agent-view.ts';
import { notingDamage, reportDamage, textFile, warnOfSkipped } from './archive.ts';
import { definitionChanges, describeTrigger } from './ask-view.ts';
import { signOwnDefinition } from './asks.ts';
import { renderFileChanges } from './file-changes.ts';
import { withSession, type Session } from './session.ts';
import { unpack } from './unpack.ts';

export async function pullAgent(
  wanted: string,
  folder: string | undefined,
  options: HolderOptions & { force?: boolean },
) {
  await withSession(options, async (session, overview) => {
    const { name } = await findAgent(session, overview, wanted);
    const [agent] = (await session.client.call('definitions', { name })).agents;
    if (!agent) throw new Refusal(`"${name}" has no approved definition yet. See "holdfast asks".`);
    const { definition, paused } = agent;

    async function* files() {
      for (const [path, text] of Object.entries(renderAgentFolder(definition, paused))) yield textFile(path, text);
      for await (const file of readArchive(await session.client.downloadArchive(name), warnOfSkipped)) {
        const [top, owner, ...path] = file.path;
        if (top === agentsDirectory && owner === name && isHistory(file.path)) yield { ...file, path };
      }
    }
    const path = folder ?? definition.name;
    const damaged: string[] = [];
    const count = await unpack(notingDamage(files(), damaged), path, { replace: options.force });
    emit(options, { name, path, files: count, damaged }, `Copied "${name}" to ${path} (${quantity(count, 'file')}).`);
    reportDamage(damaged);
  });
}

export async function pushAgent(folder: string, options: HolderOptions & ConfirmOptions & { name?: string }) {
  const { definition, paused } = await readAgentFolder(folder, options.name);
  const { name } = definition;
  const digest = definitionDigest(definition);

  await withSession(options, async (session) => {
    const definitions = await session.client.call('definitions', {});
    const current = definitions.agents.find((agent) => agent.definition.name === name);
    if (current && !current.private) {
      throw new Refusal(`"${name}" comes from the cluster. Change it there, or push yours under another --name.`);
    }
    if (current && definitionDigest(current.definition) !== digest) {
      note(`${renderFileChanges(definitionChanges(definition, paused, definitions)).join('\n')}\n`);
      await confirm(options, `This replaces your agent "${name}".`);
    }
    await storeAgent(session, definition, paused);
    const runs = paused ? 'is paused' : `runs ${describeTrigger(definition)}`;
    emit(options, { name, digest, paused }, `Signed and stored "${name}". It ${runs}.`);
  });
}

export async function storeAgent(session: Session, definition: Definition, paused: boolean): Promise<void> {
  await session.client.call('pushAgent', {
    definition,
    paused,
    signature: await signOwnDefinition(session, definition),
  });
}

export async function removeAgent(wanted: string, options: HolderOptions & ConfirmOptions): Promise<void> {
  await withSession(options, async (session, overview) => {
    const { name } = await findAgent(session, overview, wanted);
    await confirm(
      options,
      `This removes the instructions and skills of "${name}". "holdfast agent pull" keeps a copy.`,
    );
    await session.client.call('removeAgent', { name, at: Date.now() });
    emit(options, { name, removed: true }, `Removed "${name}". What its runs wrote stays in your folder.`);
  });
}
