import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { sessionDirectory } from '../api/folder-layout.ts';
import type { Folder } from '../sealing/folder.ts';
import { listMounts } from '../volume/mounts.ts';
import { describeMounted, enrol, MEBIBYTE, TestDisk } from '../volume/volume.fixture.ts';
import type { Volume } from '../volume/volume.ts';
import { probeSandboxes, startProbe } from './sandbox.fixture.ts';
import type { Sandboxes } from './sandboxes.ts';
import type { WorkerOptions } from './worker.ts';

const both = { triage: { 'agent.md': 'Triage.' }, digest: { 'agent.md': 'Digest.' } };

for (const sealing of ['gocryptfs', 'fscrypt'] as const) {
  describeMounted(`a worker on a ${sealing} folder`, () => {
    let disk: TestDisk;
    let volume: Volume;
    let sandboxes: Sandboxes;
    let folder: Folder;
    const probe = (more: Partial<WorkerOptions> = {}) => startProbe({ sandboxes, folder, ...more });
    const mountCount = () => listMounts().filter(({ path }) => path.startsWith(disk.directory)).length;

    beforeAll(async () => {
      disk = new TestDisk();
      volume = await disk.mount(sealing);
      sandboxes = await probeSandboxes(volume, disk.directory);
      ({ folder } = await enrol(volume));
    });
    afterAll(() => disk[Symbol.asyncDispose]());

    describe('I5: it reaches its own files and its own socket, and nothing else', () => {
      test("a routine sees its own agent, and neither another's state nor another's sessions", async () => {
        await using chat = await probe({ kind: 'chat', agents: both });
        await chat.bash('cd /folder; echo private >agents/digest/state/note; mkdir sessions/other; touch files/mine');
        await using routine = await probe();
        expect((await routine.bash('cd /folder; find . -mindepth 1 -printf "%P\\n"')).split('\n').sort()).toEqual([
          'agents',
          'agents/triage',
          'agents/triage/.agents',
          'agents/triage/.agents/skills',
          'agents/triage/.agents/skills/sort',
          'agents/triage/.agents/skills/sort/SKILL.md',
          'agents/triage/agent.md',
          'agents/triage/runs',
          'agents/triage/state',
          'sessions',
          sessionDirectory('triage'),
          'skills',
          'skills/general',
          'skills/general/SKILL.md',
        ]);
        await routine.bash('echo shared >/folder/agents/triage/runs/report');
        expect(await chat.bash('cat /folder/agents/triage/runs/report')).toBe('shared');
      });

      test('it has no mount of another holder, whether that one started before or after it', async () => {
        const [bob, carol] = [await enrol(volume), await enrol(volume)];
        await using before = await probe({ folder: bob.folder, agents: { 'of-bob': {} } });
        await using chat = await probe({ kind: 'chat' });
        await using after = await probe({ folder: carol.folder, agents: { 'of-carol': {} } });
        const mounts = listMounts(await chat.bash('cat /proc/self/mountinfo'));
        const ofFolders = mounts.filter(({ type, source }) => type.startsWith('fuse') || source.includes('block-'));
        expect(ofFolders.map(({ path }) => path).sort()).toEqual(
          ['agents/triage/runs', 'agents/triage/state', 'files', 'sessions'].map((path) => `/folder/${path}`),
        );
        expect(new Set([await before.bash('id -u'), await chat.bash('id -u'), await after.bash('id -u')]).size).toBe(3);
      });

      test('a link that was planted in place of its directories leads nowhere', async () => {
        const { folder: own } = await enrol(volume);
        const lease = await own.open();
        fs.mkdirSync(join(lease.path, 'agents/triage'), { recursive: true });
        fs.symlinkSync(disk.directory, join(lease.path, 'agents/triage/state'));
        await using chat = await probe({ folder: own, kind: 'chat', agents: {} });
        await chat.bash(`ln -s / /folder/${sessionDirectory('triage')}`);
        await using routine = await probe({ folder: own });
        expect(await routine.bash('find /folder/agents/triage/state /folder/sessions/* -mindepth 1')).toBe('');
        expect(await routine.bash('cd /folder/agents/triage/state; ln -s /etc/passwd link; cat link')).toMatch(
          /Too many levels of symbolic links/,
        );
        await lease.release();
      });

      test('a link that is planted again and again while it starts never gets mounted', async () => {
        const { folder: own } = await enrol(volume);
        await using chat = await probe({ folder: own, kind: 'chat' });
        const path = `/folder/${sessionDirectory('triage')}`;
        await chat.bash(`(while :; do rm -rf ${path}; ln -sT ${disk.directory} ${path}; done) &>/dev/null &`);
        for (let round = 0; round < 8; round++) {
          await using routine = await probe({ folder: own }).catch((error) => {
            expect(error).toMatchObject({ reason: 'FolderDamaged' });
            return undefined;
          });
          expect((await routine?.bash(`ls ${path}/`)) ?? '').not.toContain('programs');
        }
      });
    });

    describe('I6: it cannot change a definition or a skill', () => {
      test.each(['routine', 'chat'] as const)('not as a %s', async (kind) => {
        await using worker = await probe({ kind });
        const attempts = [
          'echo x >>agents/triage/agent.md',
          'echo x >agents/triage/state/new && mv agents/triage/state/new agents/triage/agent.md',
          'chmod 666 agents/triage/agent.md',
          'rm -f agents/triage/agent.md',
          'ln agents/triage/agent.md agents/triage/state/same',
          'echo x >agents/triage/.agents/skills/sort/SKILL.md',
          'mkdir agents/triage/.agents/skills/more',
          'mkdir agents/triage/.dsh',
          'mkdir agents/new',
          'mkdir .agents',
          'mv agents/triage agents/moved',
          'mv -T agents moved',
          'rmdir agents/triage/runs',
          'echo x >skills/general/SKILL.md',
          'chmod 000 .',
          'umount agents/triage/state',
          'unshare --user --map-root-user --mount true',
        ];
        const script = attempts.map((attempt) => `(${attempt}) 2>/dev/null && echo '${attempt}'`).join('\n');
        expect(await worker.bash(`cd /folder; ${script}\ncat agents/triage/agent.md skills/general/SKILL.md`)).toBe(
          'Triage.General.',
        );
      });

      test('what lies on the disk under the name of a definition is never shown', async () => {
        const lease = await folder.open();
        await using first = await probe();
        fs.writeFileSync(join(lease.path, 'agents/triage/agent.md'), 'Planted.');
        await using second = await probe({ kind: 'chat' });
        for (const worker of [first, second])
          expect(await worker.bash('cat /folder/agents/*/agent.md')).toBe('Triage.');
        await lease.release();
      });
    });

    test('chat sees agents come, change and go, and a removed agent keeps its files', async () => {
      await using chat = await probe({ kind: 'chat' });
      await chat.refresh({ triage: { 'agent.md': 'New.' }, 'Übersicht 1': { 'agent.md': 'Added.' } }, {});
      expect(
        await chat.bash('cd /folder; echo kept >"agents/Übersicht 1/state/f"; cat agents/*/agent.md; ls -A skills'),
      ).toBe('New.Added.');
      await chat.refresh({}, { 'a/SKILL.md': 'A.' });
      expect(await chat.bash('cd /folder; ls -A agents; cat skills/*/*')).toBe('A.');
      await chat.refresh({ 'Übersicht 1': {} }, {});
      expect(await chat.bash('cat /folder/agents/*/state/f')).toBe('kept');
    });

    test('the folder locks when its last worker stops, and nothing stays mounted', async () => {
      const before = mountCount();
      const [first, second] = await Promise.all([probe(), probe({ kind: 'chat' })]);
      await second.bash('(exec 9>/folder/files/held; sleep 600) &>/dev/null &');
      await first.stop();
      expect(folder.locked).toBe(false);
      await second.stop();
      expect([await second.exited, folder.locked, mountCount()]).toEqual(['Stopped', true, before]);
    });

    test('closing the folder ends its workers', async () => {
      const { folder: own } = await enrol(volume);
      const worker = await probe({ folder: own });
      await own.close();
      expect([await worker.exited, own.locked]).toEqual(['FolderLost', true]);
    });

    test('a full folder starts chat, to make room, and no new routine', async () => {
      const { folder: own } = await enrol(volume, 16 * MEBIBYTE);
      await using filler = await probe({ folder: own, kind: 'chat', agents: {} });
      await filler.bash('cd /folder/files; cat /dev/zero >big; sync big; while mkdir $((n++)); do :; done');
      await expect(probe({ folder: own })).rejects.toMatchObject({ reason: 'FolderFull' });
      await using chat = await probe({ folder: own, kind: 'chat' });
      await chat.bash('rm /folder/files/big');
      await using routine = await probe({ folder: own });
      expect(await routine.bash('cd /folder/agents/triage/state; echo ok >f; cat f')).toBe('ok');
    });

    if (sealing === 'fscrypt') return;

    describe('I5, apart from files', () => {
      test('it runs as the holder, with no capabilities and no way to gain any', async () => {
        await using worker = await probe();
        const status = await worker.bash('cat /proc/self/status');
        expect(status).toContain(`Uid:${`\t${folder.uid}`.repeat(4)}`);
        expect(status.match(/^Cap\w+:\t0+$/gm)).toHaveLength(5);
        expect(status).toMatch(/NoNewPrivs:\t1\nSeccomp:\t2/);
      });

      test('it has no network', async () => {
        const name = `holdfast-test-${process.pid}`;
        await using tcp = createServer().listen(0, '127.0.0.1');
        await using abstract = createServer().listen(`\0${name}`);
        await Promise.all([once(tcp, 'listening'), once(abstract, 'listening')]);
        await using worker = await probe();
        for (const address of [{ host: '127.0.0.1', port: (tcp.address() as AddressInfo).port }, `\0${name}`]) {
          const attempt = `require('net').connect(${JSON.stringify(address)}, done).on('error', (e) => done(e.code))`;
          expect(await worker.evaluate(`new Promise((done) => ${attempt})`)).toBe('"ECONNREFUSED"');
        }
        expect(await worker.evaluate('Object.keys(require("os").networkInterfaces())')).toBe('["lo"]');
        // Packet and vsock sockets cannot even be made.
        expect(await worker.bash(`perl -e 'for (17, 40) { socket(S, $_, 2, 0); print $!+0, " " }'`)).toBe('97 97');
      });

      test("it sees none of the pod's devices, processes, settings or descriptors", async () => {
        await using worker = await probe();
        expect(await worker.bash('echo /* /etc/* /run/holdfast/*')).toMatch(
          /^\/bin \/dev \/etc \/folder \/lib( \/lib64)? \/opt \/proc \/run \/tmp \/usr (\/etc\/(alternatives|ld.so.cache|passwd) )+\S+gateway.sock$/,
        );
        expect(
          await worker.bash('cd /dev; for f in *; do [ -b $f -o -c $f -a ! -L $f ] && echo $f; done | xargs'),
        ).toBe('full null random tty urandom zero');
        expect(await worker.bash('echo /proc/[0-9]*')).toMatch(/^(\/proc\/\d{1,2} ?){3}$/);
        expect(await worker.bash('ls /proc/1/fd/ /proc/1/root/')).toMatch(/denied\n.*denied/);
        expect(
          await worker.evaluate('Object.keys(process.env).filter((name) => /HOLDFAST|JEST|OPTIONS/.test(name))'),
        ).toBe('[]');
        const open = await worker.bash('readlink /proc/$PPID/fd/*');
        expect(open.split('\n').filter((target) => target.startsWith('/') && target !== '/dev/null')).toEqual([]);
        expect(await worker.bash('readlink /proc/$PPID/fd/{1,2}')).toBe('/dev/null\n/dev/null');
      });

      test("the gateway reaches chat's interface, but not through a link to another socket", async () => {
        await using other = createServer().listen(join(disk.directory, 'other.sock'));
        await once(other, 'listening');
        await using chat = await probe({ kind: 'chat' });
        const listen = `require('net').createServer((s) => s.end('hello')).listen('/run/holdfast/ui/ui.sock', done)`;
        await chat.evaluate(`new Promise((done) => ${listen})`);
        expect(await text(await chat.connectUi())).toBe('hello');
        await chat.bash(`ln -sf ${other.address()} /run/holdfast/ui/ui.sock`);
        await expect(chat.connectUi()).rejects.toMatchObject({ code: 'ELOOP' });
      });
    });

    test('a worker that takes too much memory is ended, and no other is', async () => {
      await using other = await probe({ kind: 'chat' });
      await using greedy = await probe({ memoryBytes: 96 * MEBIBYTE });
      const script = 'const all = []; for (let n = 0; n < 40; n++) all.push(Buffer.alloc(1e7, 1)); all.length';
      expect(await greedy.evaluate(script)).toBe('OutOfMemory');
      expect(await other.bash('echo alive')).toBe('alive');
    });

    test('a worker can start only so many processes', async () => {
      await using worker = await probe();
      const count = await worker.bash(
        `perl -e 'while ($n < 400 && defined($p = fork)) { $p or sleep 1, exit; $n++ } print $n'`,
      );
      expect(Number(count)).toBeGreaterThan(200);
      expect(Number(count)).toBeLessThan(256);
    });

    test.each([
      ['not JSON', `require('fs').writeSync(3, 'nonsense\\n')`],
      ['of no known type', `process.send({ type: 'approve' })`],
      ['without end', `process.send('x'.repeat(1e6))`],
    ])('a message that is %s ends the worker', async (_, script) => {
      await using worker = await probe();
      await worker.evaluate(script);
      expect(await worker.exited).toBe('BadMessage');
    });

    test('its messages arrive, and its own exit is told apart', async () => {
      const messages: unknown[] = [];
      await using worker = await probe({ onMessage: (message) => messages.push(message) });
      void worker.evaluate(`new Promise(() => process.send({ type: 'ready' }, () => process.exit(1)))`);
      expect([await worker.exited, messages]).toEqual(['Exited', [{ type: 'ready' }]]);
    });

    test('a worker that will not stop is killed', async () => {
      const worker = await probe();
      await worker.evaluate(`process.removeAllListeners('disconnect'); void setInterval(() => {}, 1000)`);
      await worker.stop();
      expect([await worker.exited, folder.locked]).toEqual(['Stopped', true]);
    });

    test.each([{ '..': {} }, { 'a/b': {} }, { a: { '../../../x': '' } }])(
      '%j is refused, and leaves nothing',
      async (agents) => {
        const before = mountCount();
        await expect(probe({ agents })).rejects.toThrow(RangeError);
        expect([folder.locked, mountCount()]).toEqual([true, before]);
      },
    );
  });
}
