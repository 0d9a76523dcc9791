import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { createRecord, decisions } from '../record/record.fixture.ts';
import { claimImage } from './devices.ts';
import { listMounts } from './mounts.ts';
import { describeMounted, enrol, MEBIBYTE, TestDisk } from './volume.fixture.ts';
import { mountVolume } from './volume.ts';

function overwrite(path: string, offset: number, bytes: Buffer): void {
  const fd = fs.openSync(path, 'r+');
  fs.writeSync(fd, bytes, 0, bytes.length, offset);
  fs.closeSync(fd);
}

describeMounted('the volume', () => {
  let disk: TestDisk;
  beforeEach(() => void (disk = new TestDisk(192 * MEBIBYTE)));
  afterEach(() => disk[Symbol.asyncDispose]());

  const checksum = () => execFileSync('cksum', [disk.device], { encoding: 'utf8' });

  async function formatted(): Promise<void> {
    await disk.mount();
    await disk.unmount();
    await (await claimImage(disk.device)).close();
  }

  test('is mounted so that no link, device or setuid file on it works', async () => {
    const volume = await disk.mount();
    const mount = listMounts().find(({ path }) => path === join(volume.memory, 'disk'));
    expect(mount?.options).toEqual(expect.arrayContaining(['nosuid', 'nodev', 'nosymfollow']));
  });

  test('works on a block device, and leaves it free', async () => {
    const device = execFileSync('losetup', ['--find', '--show', disk.device], { encoding: 'utf8' }).trim();
    try {
      const options = { device, mountPoint: disk.mountPoint, sealing: 'gocryptfs' } as const;
      const first = await mountVolume(options);
      const { holder } = await enrol(first);
      await first.unmount();
      const second = await mountVolume(options);
      expect(await second.holders()).toEqual([{ key: holder, presence: 'present' }]);
      await second.unmount();
    } finally {
      execFileSync('losetup', ['--detach', device]);
    }
  });

  test.each([
    ['unknown data', 'VolumeNotBlank', async () => overwrite(disk.device, 70_000, randomBytes(16))],
    ['data at its end', 'VolumeNotBlank', async () => overwrite(disk.device, 192 * MEBIBYTE - 16, randomBytes(16))],
    ["someone else's ext4", 'VolumeNotBlank', async () => void execFileSync('mkfs.ext4', ['-q', disk.device])],
    [
      'a wiped start',
      'VolumeNotBlank',
      () => formatted().then(() => overwrite(disk.device, 0, Buffer.alloc(MEBIBYTE))),
    ],
    [
      'a newer version',
      'VolumeTooNew',
      () => formatted().then(() => void execFileSync('e2label', [disk.device, 'holdfast.2'])),
    ],
    ['too little room', 'VolumeFull', async () => fs.truncateSync(disk.device, 64 * MEBIBYTE)],
  ])('with %s is refused as %s, and left untouched', async (_, reason, prepare) => {
    await prepare();
    const before = checksum();
    await expect(disk.mount()).rejects.toMatchObject({ reason });
    expect([checksum(), listMounts().filter(({ path }) => path.startsWith(disk.directory))]).toEqual([before, []]);
  });

  test('that is absent says so', async () => {
    fs.rmSync(disk.device);
    await expect(disk.mount()).rejects.toMatchObject({ reason: 'VolumeMissing' });
  });

  test('whose formatting was interrupted is formatted again', async () => {
    overwrite(disk.device, 4096, randomBytes(4096));
    overwrite(disk.device, 191 * MEBIBYTE, Buffer.from('holdfast is formatting this device\n'));
    await enrol(await disk.mount());
    expect(await (await disk.mount()).holders()).toHaveLength(1);
  });

  test('is mended where that is safe, and reported where it is not', async () => {
    await formatted();
    const harm = (input: string) => execFileSync('debugfs', ['-w', '-f', '-', disk.device], { input, stdio: 'pipe' });
    harm('sif present links_count 7\nssv state 2');
    expect(fs.statSync(join((await disk.mount()).memory, 'disk/present')).nlink).toBe(2);
    await disk.unmount();
    harm('clri <2>\nssv state 2');
    await expect(disk.mount()).rejects.toMatchObject({ reason: 'VolumeDamaged' });
  });

  test('uses a device that has grown', async () => {
    const small = await disk.mount();
    const { holder } = await enrol(small);
    await disk.unmount();
    fs.truncateSync(disk.device, 1024 * MEBIBYTE);
    const grown = await disk.mount();
    expect((await grown.usage()).totalBytes).toBeGreaterThan(950 * MEBIBYTE);
    expect(await grown.presenceOf(holder)).toBe('present');
  });

  test('copied while in use opens whole', async () => {
    const volume = await disk.mount();
    const { holder, folderKey, folder } = await enrol(volume);
    const { record, reopen } = await createRecord(volume.holderDir(holder), { folderKey });
    await record.commit(['acknowledged']);
    const lease = await folder.open();
    fs.writeFileSync(join(lease.path, 'note'), 'synced');
    await lease.flush();
    await using backup = new TestDisk();
    execFileSync('cp', ['--sparse=always', disk.device, backup.device]);
    await Promise.all([lease.release(), record.close()]);

    const restored = await backup.mount();
    const [copy, opened] = [
      await reopen({ dir: restored.holderDir(holder) }),
      await restored.folder(holder, folderKey, 0).open(),
    ];
    expect([copy.state.seen, fs.readFileSync(join(opened.path, 'note'), 'utf8')]).toEqual([['acknowledged'], 'synced']);
    await Promise.all([opened.release(), copy.close()]);
  });

  test('purges one holder, and frees their room', async () => {
    const volume = await disk.mount();
    const kept = await enrol(volume);
    const { freeBytes } = await volume.usage();
    const purged = await enrol(volume);
    await volume.purge(purged.holder);
    await volume.purge(purged.holder);
    expect(await volume.holders()).toEqual([{ key: kept.holder, presence: 'present' }]);
    expect((await volume.usage()).freeBytes).toBe(freeBytes);
    await expect(purged.folder.open()).rejects.toThrow('closed');
  });

  describe.each(['gocryptfs', 'fscrypt'] as const)('moving a holder with %s', (sealing) => {
    let other: TestDisk;
    beforeEach(() => void (other = new TestDisk()));
    afterEach(() => other[Symbol.asyncDispose]());

    async function settle() {
      const source = await disk.mount(sealing);
      const { holder, folderKey, folder } = await enrol(source);
      const lease = await folder.open();
      fs.writeFileSync(join(lease.path, 'a-secret-name'), 'a-secret-content');
      await lease.release();
      const { record, reopen } = await createRecord(source.holderDir(holder), { folderKey });
      await record.commit(['a-secret-event'], decisions(500));
      await record.close();
      return { source, target: await other.mount(sealing), holder, folderKey, reopen };
    }

    test('restarted and repeated at every step, never has two copies in use, and ends with one', async () => {
      const settled = await settle();
      const { holder, folderKey, reopen } = settled;
      let { source, target } = settled;
      const steps = [
        [() => source.freeze(holder), ['frozen', 'absent']],
        [() => target.importHolder(holder, source.exportHolder(holder)), ['frozen', 'arrived']],
        [() => source.tombstone(holder), ['moved', 'arrived']],
        [() => target.adopt(holder), ['moved', 'present']],
      ] as const;
      for (const [step, presences] of steps) {
        await step();
        [source, target] = [await disk.mount(sealing), await other.mount(sealing)];
        await step();
        expect([await source.presenceOf(holder), await target.presenceOf(holder)]).toEqual(presences);
      }
      const record = await reopen({ dir: target.holderDir(holder) });
      const lease = await target.folder(holder, folderKey, 64 * MEBIBYTE).open();
      expect(fs.readFileSync(join(lease.path, 'a-secret-name'), 'utf8')).toBe('a-secret-content');
      expect([record.state.seen, (await record.ledger.read(0, 500)).last]).toEqual([['a-secret-event'], 500]);
      await Promise.all([record.close(), lease.release()]);

      await target.freeze(holder);
      await source.importHolder(holder, target.exportHolder(holder));
      await source.adopt(holder);
      expect(await source.holders()).toEqual([{ key: holder, presence: 'present' }]);
    });

    test('that failed leaves no copy for a holder who comes later with no folder', async () => {
      const { source, target, holder } = await settle();
      await source.freeze(holder);
      await target.importHolder(holder, source.exportHolder(holder));
      await target.expectEmpty(holder);
      expect(await target.holders()).toEqual([]);
    });

    test('sends only ciphertext and no holes, and a copy that is not exact leaves nothing', async () => {
      const { source, target, holder } = await settle();
      await source.freeze(holder);
      const copy = await buffer(source.exportHolder(holder));
      expect([copy.includes('a-secret'), copy.length < 4 * MEBIBYTE]).toEqual([false, true]);
      const flipped = (at: number) => Buffer.from(copy).fill(copy[at] ^ 1, at, at + 1);
      const spoilt = [0, 30, 140, 5000, copy.length - 5].map(flipped).concat(copy.subarray(0, -1), Buffer.alloc(0));
      for (const bytes of spoilt) {
        await expect(target.importHolder(holder, Readable.from([bytes]))).rejects.toMatchObject({
          reason: 'CopyDamaged',
        });
      }
      expect([await target.holders(), fs.readdirSync(join(target.memory, 'disk/scrap'))]).toEqual([[], []]);
      await source.thaw(holder);
      expect(await source.presenceOf(holder)).toBe('present');
    });

    test('refuses each step out of its turn', async () => {
      const { source, target, holder } = await settle();
      const steps = [
        () => buffer(source.exportHolder(holder)),
        () => source.tombstone(holder),
        () => source.importHolder(holder, Readable.from([])),
        () => target.adopt(holder),
        () => target.freeze(holder),
      ];
      for (const step of steps) await expect(step()).rejects.toMatchObject({ reason: 'MoveRefused' });
      expect(await source.presenceOf(holder)).toBe('present');
    });
  });
});
