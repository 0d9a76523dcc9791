import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { pack, type Headers } from 'tar-stream';
import { readArchive } from '../api/archive.ts';
import { sessionDirectory } from '../api/folder-layout.ts';
import type { Folder } from '../sealing/folder.ts';
import { damageLargeFile, describeMounted, enrol, MEBIBYTE, TestDisk } from '../volume/volume.fixture.ts';
import type { Volume } from '../volume/volume.ts';
import { FolderFiles } from './folder-files.ts';
import { probeSandboxes } from './sandbox.fixture.ts';
import type { Sandboxes } from './sandboxes.ts';

function tarOf(...entries: [Headers, (string | Buffer)?][]): Promise<Buffer> {
  const archive = pack();
  for (const [header, contents] of entries) archive.entry(header, contents ?? '');
  archive.finalize();
  return buffer(archive);
}

async function contentsOf(archive: Readable): Promise<Record<string, string>> {
  const found: Record<string, string> = {};
  for await (const file of readArchive(archive, (name) => (found[name] = 'not a file'))) {
    found[file.path.join('/')] = (await buffer(Readable.from(file.contents))).toString('latin1');
  }
  return found;
}

describeMounted("a holder's files", () => {
  let disk: TestDisk;
  let volume: Volume;
  let sandboxes: Sandboxes;
  let folder: Folder;
  let files: FolderFiles;

  async function inFolder(script: string): Promise<void> {
    const lease = await folder.open();
    execFileSync('sh', ['-ec', script], { cwd: lease.path });
    await lease.release();
  }

  beforeAll(async () => {
    disk = new TestDisk(1024 * MEBIBYTE);
    volume = await disk.mount();
    sandboxes = await probeSandboxes(volume, disk.directory);
  });
  afterAll(() => disk[Symbol.asyncDispose]());
  beforeEach(async () => {
    ({ folder } = await enrol(volume, 32 * MEBIBYTE));
    files = new FolderFiles(sandboxes, folder);
  });
  afterEach(() => folder.close());

  test('are written, listed, read and removed, and the folder is locked again', async () => {
    await files.write({ 'agents/Über/runs/paused.md': 'Paused ✓' });
    expect(await files.list('agents/Über/runs')).toMatchObject([{ name: 'paused.md', kind: 'file', bytes: 10 }]);
    expect(await files.read('agents/Über/runs/paused.md')).toBe('Paused ✓');
    await files.remove(['agents/Über']);
    expect([await files.read('agents/Über/runs/paused.md'), folder.locked]).toEqual([undefined, true]);
  });

  test('a log is read in whole lines, and a line longer than a page in whole characters', async () => {
    const long = `${'€'.repeat(500_000)}\n`;
    await files.write({ log: `one\n${long}unfinished` });
    const pages = [await files.tail('log', 0)];
    while (pages.at(-1)!.more) pages.push(await files.tail('log', pages.at(-1)!.offset));
    expect([pages[0].text, pages.map(({ text }) => text).join('') === `one\n${long}`]).toEqual(['one\n', true]);
    await expect(files.read('log')).rejects.toThrow('larger than');
  });

  test('no path and no planted link leads out of the folder', async () => {
    await inFolder('ln -s /etc etc; ln -s /etc/passwd passwd; mkfifo pipe');
    for (const path of ['../etc/passwd', '/etc/passwd', 'etc/passwd', 'passwd', 'pipe']) {
      await expect(files.read(path)).rejects.toMatchObject({ reason: 'BadRequest' });
    }
    await expect(files.write({ 'etc/new': '' })).rejects.toMatchObject({ reason: 'BadRequest' });
  });

  test('an export has state, runs and sessions, and no link, pipe or stray definition', async () => {
    const history = { 'agents/a/state/s': '1', [`${sessionDirectory('a')}/r/session.jsonl`]: '2' };
    const rest = { 'agents/b/runs/r': '3', 'files/f': '4' };
    await files.write({ ...history, ...rest, 'agents/a/agent.md': 'stray' });
    await inFolder('ln -s /etc agents/a/runs; cd agents/a/state; ln -s /etc/passwd link; mkfifo pipe');
    expect(await contentsOf(await files.exportArchive())).toEqual({ ...history, ...rest });
    expect(await contentsOf(await files.exportArchive('a'))).toEqual(history);
    await expect(buffer(await files.exportArchive('..'))).rejects.toThrow('not the name of an agent');
  });

  test('another holder imports an export, keeps their own files, and gets the rest with their times', async () => {
    const large = randomBytes(3 * MEBIBYTE);
    const mtime = new Date('2026-05-01T00:00:00Z');
    const first = await tarOf(
      [{ name: 'agents/a/state/large', mtime }, large],
      [{ name: 'agents/a/state/same' }, 'theirs'],
    );
    await files.importArchive(Readable.from([first]));
    const other = new FolderFiles(sandboxes, (await enrol(volume)).folder);
    await other.write({ 'agents/a/state/same': 'mine' });
    expect(await other.importArchive(await files.exportArchive())).toEqual({ written: 1, kept: 1 });
    const found = await contentsOf(await other.exportArchive());
    expect([found['agents/a/state/same'], found['agents/a/state/large'] === large.toString('latin1')]).toEqual([
      'mine',
      true,
    ]);
    expect((await other.list('agents/a/state'))[0].modifiedAt).toBe(mtime.getTime());
  });

  test.each(['../outside', '/folder/files/x', 'files/../../tmp/x', 'agents/a/agent.md', 'skills/s/SKILL.md'])(
    'an archive with %s imports nothing',
    async (name) => {
      const archive = await tarOf([{ name: 'files/good' }], [{ name }]);
      await expect(files.importArchive(Readable.from([archive]))).rejects.toMatchObject({ reason: 'BadRequest' });
      expect(await files.list('')).toEqual([]);
    },
  );

  test('links are left out of an import, and one in the folder is not written through', async () => {
    await files.write({ 'agents/a/state/mine': '' });
    await inFolder('ln -s agents/a sessions');
    const archive = await tarOf(
      [{ name: 'files/link', type: 'symlink', linkname: '/tmp' }],
      [{ name: 'files/hard', type: 'link', linkname: '/etc/passwd' }],
      [{ name: 'sessions/agent.md' }, 'x'],
    );
    expect(await files.importArchive(Readable.from([archive]))).toEqual({ written: 0, kept: 1 });
    expect((await files.list('agents/a')).map(({ name }) => name)).toEqual(['state']);
  });

  test('an upload that breaks off, or does not fit, leaves nothing behind', async () => {
    const upload = new PassThrough();
    upload.write((await tarOf([{ name: 'files/one' }, '1'])).subarray(0, 1024));
    upload.once('data', () => setImmediate(() => upload.destroy())).pause();
    await expect(files.importArchive(upload)).rejects.toThrow('interrupted');
    const tooLarge = await tarOf([{ name: 'files/big' }, Buffer.alloc(40 * MEBIBYTE)]);
    await expect(files.importArchive(Readable.from([tooLarge]))).rejects.toMatchObject({ reason: 'FolderFull' });
    expect(await files.list('')).toEqual([]);
  });

  test('a download that is abandoned, or whose folder is closed, lets the folder lock', async () => {
    await files.write({ 'files/big': 'x'.repeat(4 * MEBIBYTE) });
    const locked = new Promise<void>((resolve) => (folder.onLockChange = () => void (folder.locked && resolve())));
    (await files.exportArchive()).destroy();
    await locked;
    const stalled = await files.exportArchive();
    await folder.close();
    await expect(buffer(stalled)).rejects.toThrow('interrupted');
  });

  test('sessions expire by their last write, and nothing else does', async () => {
    const paths = ['sessions/a/old/session.jsonl', 'sessions/a/new/session.jsonl', 'agents/a/runs/old'];
    await files.write(Object.fromEntries(paths.map((path) => [path, ''])));
    await inFolder(`touch -d '40 days ago' ${paths[0]} ${paths[2]} sessions/a/new; ln -s ../agents/a sessions/link`);
    expect(await files.expireSessions(Date.now() - 30 * 86_400_000)).toBe(1);
    expect(Object.keys(await contentsOf(await files.exportArchive())).sort()).toEqual([paths[2], paths[1]]);
  });

  test('a changed byte in a file is reported, and keeps nothing else from being read', async () => {
    const lines = 'Nine more\n'.repeat(5000);
    await files.write({ 'files/letter': lines, 'files/letter.damaged': 'Mine.', 'files/other': 'Whole.' });
    await damageLargeFile(folder, 20_000);

    const damage = { reason: 'FolderDamaged', message: expect.stringContaining('files/letter') };
    await expect(files.read('files/letter').then(() => 'read')).rejects.toMatchObject(damage);
    expect(await files.tail('files/letter', 0)).toEqual({ text: lines.slice(0, 16_380), offset: 16_380, more: true });
    await expect(files.tail('files/letter', 16_380)).rejects.toMatchObject(damage);

    expect(await contentsOf(await files.exportArchive())).toEqual({
      'files/letter.2.damaged': lines.slice(0, 16_384),
      'files/letter.damaged': 'Mine.',
      'files/other': 'Whole.',
    });
    const remnants = [];
    for await (const file of readArchive(await files.exportArchive())) if (file.remnant) remnants.push(file.path[1]);
    expect(remnants).toEqual(['letter.2.damaged']);
  });
});
