// The conformance suite: every driver passes all of it.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { appendFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { zstdDecompressSync } from 'node:zlib';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { createRecord, decisions } from '../record/record.fixture.ts';
import { listMounts } from '../volume/mounts.ts';
import { describeMounted, enrol, MEBIBYTE, TestDisk } from '../volume/volume.fixture.ts';
import type { Volume } from '../volume/volume.ts';
import type { Folder, Lease } from './folder.ts';

async function within<T>(folder: Folder, work: (path: string) => T | Promise<T>): Promise<T> {
  const lease = await folder.open();
  try {
    return await work(lease.path);
  } finally {
    await lease.release();
  }
}

const readWhole = promisify(fs.readFile);
const write = (folder: Folder, name: string, data: string | Buffer) =>
  within(folder, (path) => writeFile(join(path, name), data));
const read = (folder: Folder, name: string) => within(folder, (path) => readWhole(join(path, name), 'utf8'));

/** Writes until the folder is full, and gives the mebibytes that it took. */
function fill(folder: Folder, name = 'filler'): Promise<number> {
  return within(folder, async (path) => {
    await expect(writeFile(join(path, name), Array(1024).fill(Buffer.alloc(MEBIBYTE, 1)))).rejects.toThrow('ENOSPC');
    return fs.statSync(join(path, name)).size / MEBIBYTE;
  });
}

/** Edits a locked folder as the host could. */
function editImage(image: string, ...commands: string[]): void {
  execFileSync('debugfs', ['-w', '-f', '-', image], { input: commands.join('\n'), stdio: 'pipe' });
}

for (const sealing of ['gocryptfs', 'fscrypt'] as const) {
  describeMounted(`a folder sealed with ${sealing}`, () => {
    let disk: TestDisk;
    let volume: Volume;
    const imageOf = (holder: string) => join(volume.holderDir(holder), 'folder');

    beforeEach(async () => {
      disk = new TestDisk(192 * MEBIBYTE);
      volume = await disk.mount(sealing);
    });
    afterEach(() => disk[Symbol.asyncDispose]());

    test('keeps files through a restart, and no name or content reaches the device', async () => {
      const { holder, folderKey, folder } = await enrol(volume);
      await write(folder, 'a-secret-name', 'a-secret-content');
      fs.writeFileSync(join(volume.holderDir(holder), 'control'), 'a-plain-control');
      await disk.unmount();
      expect([disk.contains('a-plain-control'), disk.contains('a-secret')]).toEqual([true, false]);
      volume = await disk.mount(sealing);
      expect(await read(volume.folder(holder, folderKey, 64 * MEBIBYTE), 'a-secret-name')).toBe('a-secret-content');
    });

    test('is open from its first lease to its last, and a lease counts once', async () => {
      const { folder } = await enrol(volume);
      const states: boolean[] = [];
      folder.onLockChange = () => void states.push(folder.locked);
      const [first, second] = await Promise.all([folder.open(), folder.open()]);
      await Promise.all([first.release(), first.release()]);
      expect(fs.existsSync(second.path)).toBe(true);
      await second.release();
      expect([states, fs.existsSync(second.path)]).toEqual([[false, true], false]);
    });

    test('can be opened while it is locking', async () => {
      const { folder } = await enrol(volume);
      const opener = async (name: number) => {
        for (let round = 0; round < 5; round++) {
          await within(folder, (path) => appendFile(join(path, String(name)), 'x'));
          await sleep(name * 7);
        }
      };
      await Promise.all([0, 1, 2].map(opener));
      expect([await read(folder, '0'), await read(folder, '2'), folder.locked]).toEqual(['xxxxx', 'xxxxx', true]);
    });

    test('is not called locked while one of its files can still be read', async () => {
      const { folder } = await enrol(volume);
      const lease = await folder.open();
      const held = fs.openSync(join(lease.path, 'held'), 'w+');
      fs.writeSync(held, 'text');
      const released = lease.release();
      await Promise.race([released, sleep(300)]);
      const readable = await new Promise((resolve) =>
        fs.read(held, Buffer.alloc(4), 0, 4, 0, (error) => resolve(!error)),
      );
      expect([folder.locked, readable]).not.toEqual([true, true]);
      await new Promise((resolve) => fs.close(held, resolve));
      await released;
      expect(folder.locked).toBe(true);
    });

    test('does not open, and is not replaced, with another key or another driver', async () => {
      const { holder, folderKey, folder } = await enrol(volume);
      await write(folder, 'note', 'kept');
      const stranger = volume.folder(holder, randomBytes(32), 64 * MEBIBYTE);
      await expect(stranger.open()).rejects.toMatchObject({ reason: 'FolderDamaged' });
      await expect(stranger.create()).rejects.toMatchObject({ reason: 'FolderDamaged' });
      await folder.create();
      expect([stranger.locked, await read(folder, 'note')]).toEqual([true, 'kept']);
      volume = await disk.mount(sealing === 'fscrypt' ? 'gocryptfs' : 'fscrypt');
      await expect(volume.folder(holder, folderKey, MEBIBYTE).open()).rejects.toThrow('was not sealed with');
    });

    test('that is missing is an error, and is not made anew', async () => {
      const holder = generateSigningKey().publicKey;
      await expect(volume.folder(holder, randomBytes(32), MEBIBYTE).open()).rejects.toMatchObject({
        reason: 'FolderMissing',
      });
      expect(await volume.holders()).toEqual([]);
    });

    test('refuses a plain directory or a link that the host put in its place', async () => {
      const { holder, folder } = await enrol(volume);
      const marker = join(disk.directory, 'format');
      fs.writeFileSync(marker, 'holdfast folder 1\n');
      editImage(imageOf(holder), 'unlink sealed', 'mkdir sealed', 'cd sealed', 'mkdir files', `write ${marker} format`);
      await expect(folder.open()).rejects.toMatchObject({ reason: 'FolderDamaged' });
      editImage(imageOf(holder), 'unlink sealed', `symlink sealed ${disk.directory}`);
      await expect(folder.open()).rejects.toMatchObject({ reason: 'FolderDamaged' });

      const other = await enrol(volume);
      fs.renameSync(volume.holderDir(other.holder), join(volume.holderDir(holder), 'elsewhere'));
      fs.symlinkSync(join(volume.holderDir(holder), 'elsewhere'), volume.holderDir(other.holder));
      await expect(other.folder.open()).rejects.toMatchObject({ reason: 'FolderDamaged' });
    });

    test('of a newer version is refused and left untouched', async () => {
      const { holder, folder } = await enrol(volume, 16 * MEBIBYTE);
      execFileSync('e2label', [imageOf(holder), `${sealing}.2`]);
      const before = fs.readFileSync(imageOf(holder));
      await expect(folder.open()).rejects.toMatchObject({ reason: 'FolderTooNew' });
      expect(fs.readFileSync(imageOf(holder)).equals(before)).toBe(true);
    });

    test('is held to its limit, follows a change of it, and gives room back', async () => {
      const { holder, folderKey, folder } = await enrol(volume, 24 * MEBIBYTE);
      expect(await fill(folder)).toBeGreaterThan(16);
      expect(await folder.usedBytes()).toBeLessThanOrEqual(24 * MEBIBYTE + 16_384);
      const raised = volume.folder(holder, folderKey, 48 * MEBIBYTE);
      expect(await fill(raised, 'more')).toBeGreaterThan(20);
      await within(raised, (path) => Promise.all(['filler', 'more'].map((name) => rm(join(path, name)))));
      expect(await folder.usedBytes()).toBeLessThan(8 * MEBIBYTE);
      expect(await fill(volume.folder(holder, folderKey, 16 * MEBIBYTE))).toBeLessThan(16);
    });

    test('that fills up keeps what it had', async () => {
      const { folder } = await enrol(volume, 16 * MEBIBYTE);
      await fill(folder);
      let written = '';
      await within(folder, async (path) => {
        await rm(join(path, 'filler'));
        await writeFile(join(path, 'log'), '');
        await fill(folder);
        const line = `${'x'.repeat(2999)}\n`;
        await expect(async () => {
          for (;;) await appendFile(join(path, 'log'), line).then(() => (written += line));
        }).rejects.toThrow('ENOSPC');
      });
      expect((await read(folder, 'log')).startsWith(written)).toBe(true);
    });

    test.each([
      ['its limit', 16 * MEBIBYTE],
      ['its share of the volume', 2 ** 40],
    ])('that reaches %s says so, and borrows a little room each time that it has none', async (_, limit) => {
      const { folder } = await enrol(volume, limit);
      expect(await within(folder, () => folder.isFull())).toBe(false);
      for (let round = 0; !(await folder.isFull()); round++) await fill(folder, `filler-${round}`);
      await within(folder, async (path) => {
        for (const name of ['log', 'another']) {
          await fill(folder, `before-${name}`).catch(() => undefined);
          await folder.makeRoom();
          await writeFile(join(path, name), Buffer.alloc(300_000));
          expect([await fill(folder, `after-${name}`), await folder.isFull()]).toEqual([expect.closeTo(0, 0), true]);
        }
        await rm(join(path, 'filler-0'));
      });
      expect(await folder.isFull()).toBe(false);
    });

    test('that runs out of inodes says so, and borrows some', async () => {
      const { folder } = await enrol(volume, 16 * MEBIBYTE);
      await within(folder, async (path) => {
        expect(() => {
          for (let name = 0; ; name++) fs.mkdirSync(join(path, String(name)));
        }).toThrow('ENOSPC');
        await folder.makeRoom();
        fs.mkdirSync(join(path, 'sessions/chat/new'), { recursive: true });
      });
      expect(await folder.isFull()).toBe(true);
    });

    test('with a limit above the size of the volume leaves room for others', async () => {
      const [greedy, other] = [await enrol(volume, 2 ** 40), await enrol(volume)];
      await fill(greedy.folder);
      await write(other.folder, 'large', Buffer.alloc(20 * MEBIBYTE, 1));
      expect(await other.folder.usedBytes()).toBeGreaterThan(20 * MEBIBYTE);
    });

    test('cannot, even with all the others, take the room that is kept for records', async () => {
      const holders = [];
      for (let n = 0; n < 6; n++) holders.push(await enrol(volume));
      for (let round = 0; round < 4; round++) {
        await Promise.allSettled(holders.map(({ folder }) => fill(folder, `filler-${round}`)));
      }
      const { freeBytes } = await volume.usage();
      expect(freeBytes / MEBIBYTE).toBeGreaterThan(28);
      expect(freeBytes / MEBIBYTE).toBeLessThan(40);
      await expect(enrol(volume)).rejects.toMatchObject({ reason: 'VolumeFull' });
      const { record } = await createRecord(volume.holderDir(holders[0].holder));
      await record.commit(['still recorded'], decisions(1000));
      await record.close();
    });

    test('whose volume runs out tells its leases, stays shut meanwhile, and then opens with what it had', async () => {
      const { folder } = await enrol(volume);
      await write(folder, 'kept', 'From before.');
      const lease = await folder.open();
      // Files that are deleted while open make the work for e2fsck that it would rather leave to a person.
      const held = ['a', 'b', 'c'].map((name) => fs.openSync(join(lease.path, name), 'w'));
      for (const name of ['a', 'b', 'c']) await rm(join(lease.path, name));
      await lease.flush();
      const filler = join(volume.memory, 'disk/filler');
      spawnSync('sh', ['-c', 'fallocate -l 1G "$0"; cat /dev/zero >>"$0"', filler]);
      for (let name = 0; !lease.lost.aborted && name < 400; name++) {
        await writeFile(join(lease.path, `${name}`), 'x'.repeat(20_000))
          .then(lease.flush)
          .catch(() => sleep(50));
      }
      const lost = lease.lost.aborted;
      for (const fd of held) await new Promise((resolve) => fs.close(fd, resolve));
      await lease.release();
      expect(lost).toBe(true);
      await expect(folder.open()).rejects.toMatchObject({ reason: 'VolumeFull' });
      expect(await folder.isFull()).toBe(true);

      await rm(filler);
      await write(folder, 'new', 'From after.');
      expect([await read(folder, 'kept'), await folder.isFull()]).toEqual(['From before.', false]);
    });

    test('keeps a synced file in a new directory through a loss of power', async () => {
      const { holder, folder } = await enrol(volume);
      const copy = join(disk.directory, 'copy');
      await within(folder, async (path) => {
        fs.mkdirSync(join(path, 'new'));
        await writeFile(join(path, 'new/synced'), 'On the disk.', { flush: true });
        execFileSync('cp', ['--sparse=always', imageOf(holder), copy]);
      });
      execFileSync('cp', ['--sparse=always', copy, imageOf(holder)]);
      expect(await read(folder, 'new/synced')).toBe('On the disk.');
    });

    test('that a killed gateway left open is locked at the next start, and opens again', async () => {
      const { holder, folderKey } = await enrol(volume);
      await disk.unmount();
      const script = `
        const { mountVolume } = await import(${JSON.stringify(join(import.meta.dirname, '../volume/volume.ts'))});
        const volume = await mountVolume(${JSON.stringify({ device: disk.device, mountPoint: disk.mountPoint, sealing })});
        const { path } = await volume.folder('${holder}', Buffer.from('${folderKey.toString('hex')}', 'hex'), 2 ** 26).open();
        (await import('node:fs')).writeFileSync(path + '/note', 'written');
        console.log(path);
        process.stdin.resume();`;
      const gateway = spawn(process.execPath, ['--input-type=module', '-e', script], {
        stdio: ['pipe', 'pipe', 'inherit'],
      });
      const [path] = await once(gateway.stdout, 'data');
      gateway.kill('SIGKILL');
      await once(gateway, 'exit');

      volume = await disk.mount(sealing);
      const mounts = listMounts().filter((mount) => mount.path.startsWith(disk.directory));
      expect([fs.existsSync(String(path).trim()), mounts.length]).toEqual([false, 2]);
      expect(await read(volume.folder(holder, folderKey, 64 * MEBIBYTE), 'note')).toBe('written');
    });

    test('on a volume of version 1 opens', async () => {
      await disk.unmount();
      const fixture = join(import.meta.dirname, `fixtures/${sealing}-volume-1.zst`);
      fs.writeFileSync(disk.device, zstdDecompressSync(fs.readFileSync(fixture)));
      volume = await disk.mount(sealing);
      const [{ key }] = await volume.holders();
      const folder = volume.folder(key, Buffer.alloc(32, 1), 16 * MEBIBYTE);
      expect(await read(folder, 'agents/triage/state/note')).toBe('From version 1.\n');
    });

    if (sealing === 'fscrypt') return;

    async function killGocryptfs(folder: Folder, lease: Lease): Promise<void> {
      const pid = execFileSync('pgrep', ['-P', String(process.pid), '-U', String(folder.uid)], { encoding: 'utf8' });
      process.kill(Number(pid), 'SIGKILL');
      await once(lease.lost, 'abort');
    }

    test('mends a directory that gocryptfs left half-made, and reports a last block until the file is rewritten', async () => {
      const { folder } = await enrol(volume);
      const lease = await folder.open();
      for (const name of ['a', 'b']) fs.mkdirSync(join(lease.path, name));
      await writeFile(join(lease.path, 'log'), 'x'.repeat(10_000));
      await killGocryptfs(folder, lease);
      const sealed = fs.readdirSync(join(lease.path, '../../image/sealed'), { recursive: true, withFileTypes: true });
      const paths = sealed.map(({ parentPath, name }) => join(parentPath, name));
      const [missing, empty] = paths.filter((path) => /sealed(\/[^/]+){2}\/gocryptfs.diriv$/.test(path));
      fs.rmSync(missing);
      fs.truncateSync(empty);
      fs.truncateSync(
        paths.find((path) => fs.existsSync(path) && fs.statSync(path).size > 10_000)!,
        9000,
      );
      await lease.release();

      for (const name of ['a', 'b']) await write(folder, `${name}/file`, 'Written.');
      await expect(read(folder, 'log')).rejects.toThrow('EIO');
      await write(folder, 'log', 'Anew.');
      expect(await read(folder, 'log')).toBe('Anew.');
    });

    test.each(['an orderly locking', 'a crash'])('reports a changed byte anywhere in a file, after %s', async (end) => {
      const { folder } = await enrol(volume);
      const lease = await folder.open();
      const sealed = join(lease.path, '../../image/sealed');
      const listed = () => fs.readdirSync(sealed, { recursive: true, encoding: 'utf8' });
      // The header's version and id, the first block's nonce and text, and the last block's text and tag.
      const cases = [100, 10_000].flatMap((size) => [0, 5, 20, 60, -20, -1].map((at) => ({ size, at })));
      for (const [index, { size, at }] of cases.entries()) {
        const before = listed();
        await writeFile(join(lease.path, `${index}`), 'x'.repeat(size));
        const path = join(
          sealed,
          listed().find((name) => !before.includes(name))!,
        );
        const bytes = fs.readFileSync(path);
        bytes[(bytes.length + at) % bytes.length] ^= 1;
        fs.writeFileSync(path, bytes);
      }
      if (end === 'a crash') await killGocryptfs(folder, lease);
      await lease.release();

      const outcomes = await within(folder, (path) =>
        Promise.all(cases.map((_, index) => readWhole(join(path, `${index}`), 'utf8').catch(({ code }) => code))),
      );
      expect(outcomes).toEqual(cases.map(() => 'EIO'));
    });

    test('tells its leases when gocryptfs is killed, and opens again', async () => {
      const { folder } = await enrol(volume);
      const lease = await folder.open();
      await writeFile(join(lease.path, 'note'), 'kept');
      await killGocryptfs(folder, lease);
      const again = read(folder, 'note');
      await lease.release();
      expect([await again, folder.locked]).toEqual(['kept', true]);
    });
  });
}
