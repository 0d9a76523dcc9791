import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { beforeEach, expect, test } from '@jest/globals';
import { readArchive, writeArchive } from '../../gateway/api/archive.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { textFile } from './archive.ts';
import { definition, tarOf, usePod, type ScriptedPod } from './pod.fixture.ts';

const home = useHome();
let pod: ScriptedPod;
usePod((started) => (pod = started));
beforeEach(() => pod.enrol());

const skill = { 'SKILL.md': '---\nname: triage\ndescription: Sorts mail.\n---\r\nSort it. \n' };
const report = { name: 'agents/Inbox triage/runs/report.md', text: 'Two urgent.' };
const manifest = { name: 'holdfast-folder.json', text: '{"version":1}' };
const pull = (...flags: string[]) => holdfast('agent', 'pull', 'Inbox triage', home('Inbox triage'), ...flags);
const read = (path: string) => readFileSync(home('Inbox triage', path), 'utf8');

async function uploaded(): Promise<Record<string, string>> {
  const files: Record<string, string> = {};
  for await (const { path, contents } of readArchive(Readable.from([pod.uploaded])))
    files[path.join('/')] = await text(contents as any);
  return files;
}

test('an agent that is pulled and pushed again is the same definition', async () => {
  const fields = {
    instructions: '\ufeffCafé\r\nno final newline',
    skills: { triage: skill },
    tools: [],
    limits: { runsPerDay: 3 },
  };
  pod.addAgent(fields);
  pod.archive = await tarOf([report]);
  await pull();
  expect(read('runs/report.md')).toBe('Two urgent.');

  pod.change({ agents: [] });
  await holdfastJson('agent', 'push', home('Inbox triage'));
  expect(pod.agents[0].definition).toEqual(definition(fields));
});

test('pull takes no link, no definition and no other agent from the archive', async () => {
  pod.addAgent();
  pod.archive = await tarOf([
    { name: 'agents/Inbox triage/runs/link', type: 'symlink', linkname: home() },
    { name: 'agents/Inbox triage/runs/link/planted', text: 'x' },
    { name: 'agents/Inbox triage/state/hard', type: 'link', linkname: home('wallet.json') },
    { name: 'agents/Inbox triage/agent.md', text: 'Unsigned.' },
    { name: 'agents/Other/state/secret', text: 'x' },
  ]);
  expect((await pull()).stderr).toContain('left out agents/Inbox triage/runs/link');
  expect(readdirSync(home('Inbox triage'), { recursive: true }).sort()).toEqual([
    'agent.md',
    'agent.yaml',
    'runs',
    'runs/link',
    'runs/link/planted',
  ]);
  expect(read('agent.md')).toBe('You triage mail.\n');
  expect(existsSync(home('planted'))).toBe(false);
});

test.each([
  ['a path with ..', () => tarOf([{ name: 'agents/Inbox triage/runs/../../../../escaped', text: 'x' }])],
  ['an archive cut short', async () => (await tarOf([{ ...report, text: 'x'.repeat(5000) }])).subarray(0, 2000)],
])('pull leaves nothing behind after %s', async (_, archive) => {
  pod.addAgent();
  pod.archive = await archive();
  expect((await pull()).code).toBe(1);
  expect(readdirSync(home())).toEqual(['wallet.json']);
});

test('pull replaces files only with --force, and even then writes through no link', async () => {
  pod.addAgent();
  pod.archive = await tarOf([report]);
  mkdirSync(home('Inbox triage'));
  writeFileSync(home('Inbox triage', 'agent.md'), 'Mine.');
  writeFileSync(home('Inbox triage', 'notes.txt'), 'Notes.');
  expect(await pull()).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') });
  await pull('--force');
  expect([read('agent.md'), read('notes.txt')]).toEqual(['You triage mail.\n', 'Notes.']);

  writeFileSync(home('Inbox triage', 'agent.md'), 'Mine.');
  symlinkSync(home(), home('Inbox triage', 'state'));
  pod.archive = await tarOf([{ name: 'agents/Inbox triage/state/wallet.json', text: 'x' }]);
  expect(await pull('--force')).toMatchObject({ code: 1, stderr: expect.stringContaining('is a link') });
  expect(read('agent.md')).toBe('Mine.');
});

test('push shows what it would replace, and asks first', async () => {
  pod.addAgent();
  await pull();
  writeFileSync(home('Inbox triage', 'agent.md'), 'Something else.\n');
  expect(await holdfast('agent', 'push', home('Inbox triage'))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('- You triage mail.'),
  });
  expect(pod.sent('pushAgent')).toEqual([]);
});

test('a folder leaves with its history, and comes back the same', async () => {
  pod.addAgent({ skills: { triage: skill } });
  pod.skills = [{ name: 'triage', files: skill }];
  const session = { name: `sessions/${'long-'.repeat(40)}/session.jsonl`, text: '{}\n' };
  pod.archive = await tarOf([report, session]);
  expect((await holdfast('folder', 'export', home('out.tar'))).stdout).toContain('1 agent, 1 skill,');
  expect(statSync(home('out.tar')).mode & 0o777).toBe(0o600);
  expect((await holdfast('folder', 'export', home('out.tar'))).code).toBe(1);

  pod.change({ agents: [], skills: [] });
  await holdfastJson('folder', 'import', home('out.tar'), '--yes');
  expect(pod.agents[0].definition).toEqual(definition({ skills: { triage: skill } }));
  expect(pod.sent('putSkill')).toEqual([{ name: 'triage', files: skill }]);
  expect(await uploaded()).toEqual({ [report.name]: report.text, [session.name]: session.text });
});

test('pull and export copy all that can be read, then name each damaged file and fail', async () => {
  pod.addAgent();
  const remnant = { ...textFile('agents/Inbox triage/state/note.damaged', 'The start'), remnant: true };
  pod.archive = await buffer(writeArchive([remnant, textFile(report.name, report.text)]));
  const reported = { code: 1, stderr: expect.stringContaining('state/note.damaged is only the readable start') };
  expect(await pull()).toMatchObject(reported);
  expect([read('state/note.damaged'), read('runs/report.md')]).toEqual(['The start', report.text]);

  expect(await holdfast('folder', 'export', home('out.tar'))).toMatchObject(reported);
  await holdfastJson('folder', 'import', home('out.tar'), '--yes');
  expect(await uploaded()).toEqual({ [remnant.path.join('/')]: 'The start', [report.name]: report.text });
});

test('an archive of version 1 imports, and replaces an agent only when told to', async () => {
  const archive = new URL('fixtures/folder-v1.tar', import.meta.url).pathname;
  pod.addAgent({ instructions: 'Mine.' });
  expect((await holdfastJson('folder', 'import', archive, '--yes')).items).toContainEqual({
    kind: 'agent',
    name: 'Inbox triage',
    action: 'keep yours',
  });
  expect(pod.agents[0].definition.instructions).toBe('Mine.');
  await holdfastJson('folder', 'import', archive, '--yes', '--replace');
  expect(pod.agents[0].definition).toEqual(definition({ skills: { triage: skill } }));
  expect(await uploaded()).toMatchObject({ [report.name]: report.text });
});

test.each([
  ['is newer', [{ ...manifest, text: '{"version":2}' }, report], 'newer than this Holdfast'],
  ['has no version', [report], 'was not made by'],
  ['climbs out', [manifest, report, { name: 'sessions/../../x' }], 'could leave its folder'],
  ['has an absolute path', [manifest, report, { name: '/sessions/x' }], 'could leave its folder'],
  ['has a stray file', [manifest, report, { name: 'record/journal' }], 'does not belong'],
  [
    'has a broken skill',
    [manifest, report, { name: 'skills/a/SKILL.md', text: 'No front matter.' }],
    'skills/a/SKILL.md:1',
  ],
])('an archive that %s is refused before anything is sent', async (_, entries, words) => {
  writeFileSync(home('in.tar'), await tarOf(entries));
  expect(await holdfast('folder', 'import', home('in.tar'), '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(words),
  });
  expect(pod.uploaded).toBeUndefined();
});

test('an archive that cannot fit is refused before it is sent', async () => {
  await pod.boot({ limits: { storage: '1Mi' } });
  await holdfastJson('consent', '--yes');
  writeFileSync(home('in.tar'), await tarOf([manifest, { ...report, text: 'x'.repeat(2 ** 20 + 1) }]));
  expect((await holdfast('folder', 'import', home('in.tar'), '--yes')).stderr).toContain('may hold 1Mi');
  expect(pod.uploaded).toBeUndefined();
});

test('destroying asks first, and lets the next consent make a new folder', async () => {
  expect((await holdfast('folder', 'destroy')).code).toBe(2);
  expect(pod.sent('destroy')).toEqual([]);
  await holdfastJson('folder', 'destroy', '--yes');
  pod.change({ enrolment: undefined });
  expect(await holdfastJson('consent', ...pod.flags, '--allow-simulated', '--yes')).toMatchObject({ created: true });
});
