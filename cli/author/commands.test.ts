import { existsSync, mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { agent, agentYaml, harnessYaml, mailPolicyYaml, skillText } from '../../crds/examples.fixture.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';

const home = useHome();

function write(path: string, contents: string | Buffer): string {
  mkdirSync(dirname(home(path)), { recursive: true });
  writeFileSync(home(path), contents);
  return home(path);
}

function folder(files: Record<string, string | Buffer>, name = 'Inbox triage'): string {
  for (const [path, contents] of Object.entries({ 'agent.md': 'Triage.', ...files }))
    write(`${name}/${path}`, contents);
  return home(name);
}

const read = (path: string) => readFileSync(home(path), 'utf8');
const refusal = (words: string, code = 1) => ({ code, stdout: '', stderr: expect.stringContaining(words) });
const docsBlocks = (page: string, language: string) =>
  readFileSync(join(import.meta.dirname, '../../docs', page), 'utf8')
    .split(`\`\`\`${language}\n`)
    .slice(1)
    .map((block) => block.split('```')[0]);

describe('agent check', () => {
  const check = (settings: string, from: string) =>
    holdfastJson('agent', 'check', folder({ 'agent.yaml': settings }), '--from', from, '--count', '2');

  test("prints the shape that scripts rely on, for the manual's example", async () => {
    const files = {
      'agent.yaml': docsBlocks('agents.md', 'yaml')[0],
      '.agents/skills/triage/SKILL.md': docsBlocks('agents.md', 'markdown')[0],
    };
    expect(await holdfastJson('agent', 'check', folder(files))).toEqual({
      prompt: 'Triage what arrived since the last run.',
      trigger: { feed: 'mail.changes' },
      debounceSeconds: 120,
      minIntervalSeconds: 600,
      paused: false,
      skills: ['triage'],
      next: [],
    });
  });

  test('lists slots strictly after --from, in UTC', async () => {
    const friday = await check('trigger: {at: 0 17 * * fri, time_zone: Europe/Berlin}', '2027-03-19T17:00:00+01:00');
    expect(friday.next).toEqual(['2027-03-26T16:00:00Z', '2027-04-02T15:00:00Z']);
    expect((await check('trigger: {every: 1h 30m}', '2027-01-01T00:00:00Z')).next).toEqual([
      '2027-01-01T01:30:00Z',
      '2027-01-01T03:00:00Z',
    ]);
    expect(await check('', '2027-01-01T00:00:00Z')).toMatchObject({ trigger: null, minIntervalSeconds: 0, next: [] });
  });

  test('warns on standard error, and still succeeds', async () => {
    const outcome = await holdfast('agent', 'check', folder({ 'agent.yaml': 'trigger: {every: 1m}' }));
    expect(outcome).toEqual({
      code: 0,
      stdout: expect.stringContaining('every 1m'),
      stderr: expect.stringContaining('over the cap'),
    });
  });

  test.each(['2027-01-01T09:00:00', '2027-02-30T00:00:00Z', '01/02/2027'])(
    '--from %s is a wrong call',
    async (from) => {
      expect(await holdfast('agent', 'check', folder({}), '--from', from)).toEqual(refusal('an offset', 2));
    },
  );

  test.each([
    [{ 'agent.yaml': 'trigger:\n  every: 30' }, 'Inbox triage/agent.yaml:2: trigger.every: 30 has no unit'],
    [{ 'agent.md': Buffer.from('\uFEFFTriage', 'utf16le') }, 'agent.md:1: is not UTF-8 text. Save it as UTF-8'],
    [{ 'agent.md': Buffer.from('Triage.\n\nUn café', 'latin1') }, 'agent.md:3: is not UTF-8 text'],
    [{ 'agent.md': 'x'.repeat(300_000) }, 'agent.md: is larger than 256 KiB'],
    [Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`.agents/skills/a/${n}`, 'x'.repeat(250_000)])), 'more than 1 MiB'],
  ])('a wrong folder is refused (%#)', async (files, words) => {
    expect(await holdfast('agent', 'check', folder(files))).toEqual(refusal(words));
  });

  test('a path that is no folder is refused', async () => {
    expect(await holdfast('agent', 'check', home('absent'))).toEqual(refusal('does not exist'));
    expect(await holdfast('agent', 'check', write('agent.yaml', ''))).toEqual(refusal('is not a folder'));
  });
});

describe('agent import and export', () => {
  const files = {
    'agent.md': '\uFEFF# Tri\r\n\r\n  déjà vu  \r\n日本語',
    '.agents/skills/triage/SKILL.md': `\uFEFF${skillText}`,
    '.agents/skills/triage/notes/empty': '',
  };

  test('folder → Agent → folder keeps each file byte for byte, and the meaning of agent.yaml', async () => {
    const settings = 'trigger:\n  on: mail.changes\nmin_interval: 1H\npaused: yes\n';
    const source = folder({
      ...files,
      'agent.yaml': settings,
      '.git/HEAD': '',
      'state/big.bin': Buffer.alloc(2e6, 0xff),
    });
    const imported = await holdfast('agent', 'import', source, '--holder', 'alice');
    expect(imported.stderr).toBe('');
    expect(parse(imported.stdout, { version: '1.1' })).toMatchObject({
      metadata: { name: 'inbox-triage-alice' },
      spec: {
        holder: 'alice',
        name: 'Inbox triage',
        trigger: { feed: 'mail.changes' },
        minInterval: '1h',
        paused: true,
      },
    });

    await holdfastJson('agent', 'export', write('agent.yaml', imported.stdout), home('copy/Inbox triage'));
    for (const [path, text] of Object.entries(files)) expect(read(`copy/Inbox triage/${path}`)).toBe(text);
    expect(await holdfast('agent', 'import', home('copy/Inbox triage'), '--holder', 'alice')).toEqual(imported);
  });

  test('names in other scripts get valid and distinct object names', async () => {
    const names = [];
    for (const name of ['受信箱', 'Почта', 'Résumé']) {
      names.push((await holdfastJson('agent', 'import', folder({}, name), '--holder', 'alice')).metadata.name);
    }
    expect(new Set(names).size).toBe(3);
    for (const name of names) expect(name).toMatch(/^(agent|resume)-[0-9a-f]{6}-alice$/);
  });

  test('a character that server-side apply would alter is warned about', async () => {
    const { stderr } = await holdfast('agent', 'import', folder({ 'agent.md': 'One\nTwo\x85' }), '--holder', 'alice');
    expect(stderr).toContain('agent.md:2: server-side apply');
  });

  test('a holder name that Kubernetes would refuse is a wrong call', async () => {
    expect(await holdfast('agent', 'import', folder({}), '--holder', 'Alice')).toEqual(refusal('--holder must be', 2));
  });

  test.each(['agent.yaml', '.agents', '.agents/skills/triage', '.agents/skills/triage/SKILL.md'])(
    'a link at %s is neither read nor written through',
    async (path) => {
      const outside = dirname(write('outside/SKILL.md', 'private'));
      const link = join(folder({}), path);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(/\.(md|yaml)$/.test(path) ? join(outside, 'SKILL.md') : outside, link);
      expect(await holdfast('agent', 'import', home('Inbox triage'), '--holder', 'a')).toEqual(refusal('is a link'));
      expect(await holdfast('agent', 'export', write('a.yaml', agentYaml), home('Inbox triage'), '--force')).toEqual(
        refusal('is a link'),
      );
      expect([readdirSync(outside), read('outside/SKILL.md')]).toEqual([['SKILL.md'], 'private']);
    },
  );

  test('an Agent with .. in a path writes nothing', async () => {
    const manifest = write(
      'a.json',
      JSON.stringify(agent({ skills: { a: { 'SKILL.md': skillText, '../../../../x': '' } } })),
    );
    expect(await holdfast('agent', 'export', manifest, home('out'))).toEqual(
      refusal('is not a path that a skill may hold'),
    );
    expect(readdirSync(home())).toEqual(['a.json']);
  });

  test('export replaces a file only when told to, and deletes none', async () => {
    const target = folder({ '.agents/skills/mine/SKILL.md': 'mine', 'state/seen': 'kept' });
    const manifest = write('a.yaml', agentYaml);
    expect(await holdfast('agent', 'export', manifest, target)).toEqual(refusal('its own version of agent.md'));
    expect([read('Inbox triage/agent.md'), existsSync(join(target, 'agent.yaml'))]).toEqual(['Triage.', false]);

    expect(await holdfast('agent', 'export', manifest, target, '--force')).toEqual({
      code: 0,
      stdout: expect.stringContaining('Replaced agent.md'),
      stderr: expect.stringContaining('mine/SKILL.md is not in the Agent, and was kept'),
    });
    expect([read('Inbox triage/state/seen'), read('Inbox triage/.agents/skills/mine/SKILL.md')]).toEqual([
      'kept',
      'mine',
    ]);
  });

  test('an agent.yaml that means the same keeps its comments', async () => {
    const target = folder({ 'agent.yaml': '# Mine\ndebounce: 5M' });
    const { stdout } = await holdfast('agent', 'import', target, '--holder', 'alice');
    expect(await holdfastJson('agent', 'export', write('a.yaml', stdout), target)).toMatchObject({ written: [] });
    expect(read('Inbox triage/agent.yaml')).toBe('# Mine\ndebounce: 5M');
  });

  test("export picks one Agent from kubectl's output or a mixed file", async () => {
    const stored = { ...agent({}, 'stored'), status: { observedGeneration: 1 } };
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [stored] });
    const manifest = write(
      'all.yaml',
      ['apiVersion: v1\nkind: Namespace', harnessYaml, agentYaml, list].join('\n---\n'),
    );
    expect(await holdfast('agent', 'export', manifest, home('out'))).toEqual(refusal('--name', 2));
    await holdfastJson('agent', 'export', manifest, home('out'), '--name', 'stored');
    expect(read('out/agent.md')).toBe('Summarise.');
  });

  test('a mistyped key in a manifest is refused with its line', async () => {
    const manifest = write('a.yaml', agentYaml.replace('debounce', 'debounse'));
    expect(await holdfast('agent', 'export', manifest, home('out'))).toEqual(
      refusal('a.yaml:11: spec.debounse: is not a known key. Did you mean "debounce"?'),
    );
  });
});

describe('policy check', () => {
  const check = (policy: string, tool: string, args: object, ...flags: string[]) =>
    holdfastJson(
      'policy',
      'check',
      write('policy.yaml', policy),
      '--tool',
      tool,
      '--args',
      JSON.stringify(args),
      ...flags,
    );

  test('prints the verdict and the rule, however the file was saved', async () => {
    const saved = `\uFEFF---\n${mailPolicyYaml}`.replaceAll('\n', '  \r\n').trimEnd();
    expect(await check(saved, 'mail.send', { to: 'eve@evil.org' })).toEqual({
      verdict: 'deny',
      rule: 'no-outside-mail',
    });
    expect(await check(saved, 'mail.send', { to: 'bob@example.com' })).toEqual({ verdict: 'allow', rule: null });
  });

  test.each([
    [0, 'mail.send', { to: 'eve@evil.org, bob@example.com' }, 'deny'],
    [0, 'mail.send', { to: ['bob@example.com'] }, 'ask'],
    [1, 'write', { file_path: 'runs/report.md' }, 'allow'],
    [1, 'mail.send', {}, 'deny'],
    [2, 'drive.delete_file', {}, 'ask'],
    [2, 'calendar.list_events', {}, 'allow'],
  ])("the manual's policy %d judges %s %j as %s", async (index, tool, args, verdict) => {
    expect(await check(docsBlocks('policy.md', 'yaml')[index], tool, args, '--unattended')).toMatchObject({ verdict });
  });

  test('arguments that are not JSON are a wrong call', async () => {
    const outcome = await holdfast('policy', 'check', write('p.yaml', ''), '--tool', 'x', '--args', '{to: a}');
    expect(outcome).toEqual(refusal('--args must be JSON', 2));
  });
});
