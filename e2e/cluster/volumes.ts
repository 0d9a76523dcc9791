import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { clusterDir } from './paths.ts';

export const volumesDir = join(clusterDir, 'volumes');
export const storageClassName = 'local-loop';

export type RunOnNode = (program: string, args: string[]) => Promise<{ stdout: string }>;

/** The sparse file behind a PersistentVolume. */
export function backingFile(volume: string): string {
  return join(volumesDir, `${volume}.img`);
}

async function devicesOver(run: RunOnNode, file: string): Promise<string[]> {
  const { stdout } = await run('losetup', ['--noheadings', '--output=NAME', '--associated', file]);
  return stdout.match(/\S+/g) ?? [];
}

/** Makes or grows the volume's file, and returns its device. */
export async function attachVolume(run: RunOnNode, volume: string, bytes: number): Promise<string> {
  const file = backingFile(volume);
  await mkdir(volumesDir, { recursive: true });
  await writeFile(file, '', { flag: 'a' });
  await truncate(file, bytes);
  const [attached] = await devicesOver(run, file);
  if (!attached) return (await run('losetup', ['--find', '--show', file])).stdout;
  await run('losetup', ['--set-capacity', attached]);
  return attached;
}

async function detach(run: RunOnNode, devices: string[]): Promise<void> {
  for (const device of devices) {
    // The kubelet holds a Block volume open by putting a second loop device over it.
    await detach(run, await devicesOver(run, device));
    await run('losetup', ['--detach', device]);
  }
}

export async function removeVolume(run: RunOnNode, volume: string): Promise<void> {
  await detach(run, await devicesOver(run, backingFile(volume)));
  await rm(backingFile(volume), { force: true });
}

export async function detachAllVolumes(run: RunOnNode): Promise<void> {
  for (const file of existsSync(volumesDir) ? await readdir(volumesDir) : []) {
    await detach(run, await devicesOver(run, join(volumesDir, file)));
  }
  // What is left when .holdfast was deleted under a running cluster.
  const { stdout } = await run('losetup', ['--list', '--output=NAME,BACK-FILE']);
  await detach(run, stdout.match(/^\S+(?= .*\/\.holdfast\/cluster\/volumes\/\S+ \(deleted\)$)/gm) ?? []);
}
