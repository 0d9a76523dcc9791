// An exported folder: a tar of the folder as its holder sees it, led by a file that gives the version.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import { parseAgentFolder, renderAgentFolder } from '../../crds/agent-folder.ts';
import type { Definition } from '../../crds/agent.ts';
import { inFolder } from '../../crds/input-error.ts';
import { checkSkill, MAX_FILE_BYTES, type Files } from '../../crds/skill.ts';
import { isHistory, readArchive, type ArchivedFile } from '../../gateway/api/archive.ts';
import { agentDirectory, agentsDirectory, skillsDirectory } from '../../gateway/api/folder-layout.ts';
import { decodeText } from '../author/text-file.ts';
import { Refusal } from '../failure.ts';
import { textFile, warnOfSkipped } from './archive.ts';

const MANIFEST = 'holdfast-folder.json';
const VERSION = 1;
const MAX_DEFINITIONS_BYTES = 128 * 2 ** 20;
/** agent.yaml holds a prompt and a policy, and may be larger than any other file. */
const MAX_TEXT_BYTES = 8 * MAX_FILE_BYTES;

export interface FolderContents {
  agents: { definition: Definition; paused: boolean }[];
  skills: { name: string; files: Files }[];
}

interface Amount {
  files: number;
  bytes: number;
}

export async function* folderFiles({ agents, skills }: FolderContents, history: AsyncIterable<ArchivedFile>) {
  const under = (directory: string, files: Files) =>
    Object.entries(files).map(([path, text]) => textFile(`${directory}/${path}`, text));
  yield textFile(MANIFEST, `${JSON.stringify({ version: VERSION })}\n`);
  for (const { name, files } of skills) yield* under(`${skillsDirectory}/${name}`, files);
  for (const { definition, paused } of agents) {
    yield* under(agentDirectory(definition.name), renderAgentFolder(definition, paused));
  }
  for await (const file of history) if (isHistory(file.path)) yield file;
}

export async function* historyIn(archive: string): AsyncGenerator<ArchivedFile> {
  for await (const file of readArchive(createReadStream(archive))) if (isHistory(file.path)) yield file;
}

/** Reads the archive to its end and checks every definition, so that a bad one is refused before anything is sent. */
export async function readFolderArchive(archive: string): Promise<FolderContents & { history: Amount }> {
  const folders = { [agentsDirectory]: new Map<string, Files>(), [skillsDirectory]: new Map<string, Files>() };
  let versioned = false;
  const history = { files: 0, bytes: 0 };
  let bytes = 0;

  for await (const file of readArchive(createReadStream(archive), warnOfSkipped)) {
    const where = `${archive}: ${file.path.join('/')}`;
    const [top, name = '', ...path] = file.path;
    if (!versioned) {
      if (top !== MANIFEST) break;
      checkVersion(archive, await textOf(file, where));
      versioned = true;
    } else if (isHistory(file.path)) {
      history.files++;
      history.bytes += file.size;
    } else if ((top === agentsDirectory || top === skillsDirectory) && path.length > 0) {
      // Each entry costs memory, however short it is.
      if ((bytes += file.size + 4096) > MAX_DEFINITIONS_BYTES)
        throw new Refusal(`${archive} holds more than 128 MiB of agents and skills.`);
      const files = folders[top].get(name) ?? (Object.create(null) as Files);
      folders[top].set(name, Object.assign(files, { [path.join('/')]: await textOf(file, where) }));
    } else {
      throw new Refusal(`${where} does not belong in an exported folder. Nothing was imported.`);
    }
  }
  if (!versioned) throw notAnExport(archive);

  return {
    history,
    agents: [...folders.agents].map(([name, files]) =>
      inFolder(agentDirectory(name), () => parseAgentFolder(name, files)),
    ),
    skills: [...folders.skills].map(([name, files]) => {
      inFolder(`${skillsDirectory}/${name}`, () => checkSkill(name, files));
      return { name, files: { ...files } };
    }),
  };
}

function checkVersion(archive: string, manifest: string): void {
  let version: number;
  try {
    ({ version } = z.object({ version: z.int().positive() }).parse(JSON.parse(manifest)));
  } catch {
    throw notAnExport(archive);
  }
  if (version > VERSION)
    throw new Refusal(`${archive} has version ${version}, which is newer than this Holdfast. Upgrade.`);
}

function notAnExport(archive: string): Refusal {
  return new Refusal(`${archive} was not made by "holdfast folder export": it does not start with ${MANIFEST}.`);
}

async function textOf({ size, contents }: ArchivedFile, where: string): Promise<string> {
  if (size > MAX_TEXT_BYTES) throw new Refusal(`${where} is larger than ${MAX_TEXT_BYTES} bytes.`);
  return decodeText(await buffer(contents as AsyncIterable<Buffer>), where);
}
