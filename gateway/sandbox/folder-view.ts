// What a worker sees at /folder: a read-only tree in memory, with the writable directories of the folder mounted on it.
// No name in that tree is the holder's to change, so no definition or skill can be renamed, replaced or shadowed.
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { chmod, lchown, lstat, mkdir, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Files } from '../../crds/agent-folder.ts';
import * as layout from '../api/folder-layout.ts';
import type { WorkerKind } from '../api/worker.ts';
import { bind, bindView, detach } from '../volume/mounts.ts';
import { hasCode, ifPresent } from '../volume/plain-file.ts';
import { StorageError } from '../volume/storage-error.ts';

export interface Contents {
  /** By name, with paths relative to the agent's directory. A routine worker has exactly one. */
  agents: Record<string, Files>;
  /** Paths relative to skills/, such as `triage/SKILL.md`. */
  skills: Files;
}

/** Every path is relative to the folder. */
interface Plan {
  texts: Map<string, string>;
  writable: string[];
  directories: Set<string>;
}

function ancestorsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === '.' ? [] : [...ancestorsOf(parent), parent];
}

function planFor(kind: WorkerKind, { agents, skills }: Contents): Plan {
  const texts = new Map(Object.entries(skills).map(([path, text]) => [`${layout.skillsDirectory}/${path}`, text]));
  const writable = kind === 'chat' ? [layout.sessionsDirectory, layout.filesDirectory] : [];
  for (const [name, files] of Object.entries(agents)) {
    if (name.includes('/')) throw new RangeError("An agent's name cannot hold a slash.");
    const directory = layout.agentDirectory(name);
    for (const [path, text] of Object.entries(files)) texts.set(`${directory}/${path}`, text);
    writable.push(...layout.writableEntries.map((entry) => `${directory}/${entry}`));
    if (kind === 'routine') writable.push(layout.sessionDirectory(name));
  }
  const paths = [...texts.keys(), ...writable];
  if (!paths.every(layout.isInside))
    throw new RangeError('A definition or skill has a path that leaves its directory.');
  const always = [layout.agentsDirectory, layout.skillsDirectory];
  return { texts, writable, directories: new Set([...always, ...paths.flatMap(ancestorsOf), ...writable]) };
}

/** Puts a directory in place of whatever else was planted there. The mount itself keeps a race from following a link. */
async function ensureDirectory(path: string, uid: number): Promise<void> {
  const found = await ifPresent(lstat(path));
  if (found?.isDirectory()) {
    if ((found.mode & 0o700) !== 0o700) await chmod(path, 0o700);
    if (found.uid !== uid) await lchown(path, uid, uid);
    return;
  }
  if (found) await ifPresent(unlink(path));
  await mkdir(path, { mode: 0o700, recursive: true });
  await lchown(path, uid, uid);
}

export class FolderView {
  /** Mount this at /folder. Directories that `attach` adds later appear there too. */
  readonly path: string;
  readonly #tree: string;
  readonly #kind: WorkerKind;
  readonly #attached = new Set<string>();
  #plan: Plan = { texts: new Map(), writable: [], directories: new Set() };

  private constructor(directory: string, kind: WorkerKind) {
    this.path = join(directory, 'view');
    this.#tree = join(directory, 'tree');
    this.#kind = kind;
  }

  static async create(directory: string, kind: WorkerKind, contents: Contents): Promise<FolderView> {
    const view = new FolderView(directory, kind);
    for (const path of [view.path, view.#tree]) mkdirSync(path);
    await view.show(contents);
    await bindView(view.#tree, view.path);
    return view;
  }

  async show(contents: Contents): Promise<void> {
    const [old, plan] = [this.#plan, planFor(this.#kind, contents)];
    for (const path of this.#attached) {
      if (plan.directories.has(path)) continue;
      await detach(join(this.path, path));
      this.#attached.delete(path);
    }
    // The tree is not where the folder is mounted, so this cannot reach the holder's files.
    for (const path of old.texts.keys()) if (!plan.texts.has(path)) rmSync(join(this.#tree, path));
    for (const path of old.directories.difference(plan.directories)) {
      rmSync(join(this.#tree, path), { recursive: true, force: true });
    }
    for (const path of plan.directories.difference(old.directories)) mkdirSync(join(this.#tree, path));
    for (const [path, text] of plan.texts) {
      if (old.texts.get(path) === text) continue;
      const draft = `${this.#tree}.draft`;
      writeFileSync(draft, text, { mode: 0o444 });
      renameSync(draft, join(this.#tree, path));
    }
    this.#plan = plan;
  }

  /** Mounts the writable directories of an open folder, making those that are missing. */
  async attach(folder: string, uid: number): Promise<void> {
    const ensured = new Set<string>();
    for (const path of this.#plan.writable.filter((wanted) => !this.#attached.has(wanted))) {
      try {
        for (const directory of [...ancestorsOf(path), path]) {
          if (!ensured.has(directory)) await ensureDirectory(join(folder, directory), uid);
          ensured.add(directory);
        }
        await bind(join(folder, path), join(this.path, path));
        this.#attached.add(path);
      } catch (error) {
        // The error is left out, since it names the agent.
        if (!hasCode(error, 'ENOSPC'))
          throw new StorageError('FolderDamaged', 'A directory of the folder is unusable.');
        // Chat starts all the same: it is where the holder makes room.
        if (this.#kind === 'routine') throw new StorageError('FolderFull', 'The folder is full. Delete files in chat.');
      }
    }
  }
}
