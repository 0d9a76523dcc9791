import { readdir, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Files } from '../../crds/skill.ts';
import type { PluginTree } from '../api/worker.ts';

export interface ImageFiles {
  plugins: PluginTree;
  starterSkills: { name: string; files: Files }[];
}

export async function readImageFiles(workerDirectory: string): Promise<ImageFiles> {
  const plugins = JSON.parse(await readFile(join(workerDirectory, 'tree.json'), 'utf8')) as PluginTree;
  const root = join(workerDirectory, 'skills');
  const skills = (await readdir(root)).map(async (name) => ({ name, files: await filesBelow(join(root, name)) }));
  return { plugins, starterSkills: await Promise.all(skills) };
}

async function filesBelow(directory: string): Promise<Files> {
  const files: Files = {};
  for (const entry of await readdir(directory, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile()) files[relative(directory, path)] = await readFile(path, 'utf8');
  }
  return files;
}
