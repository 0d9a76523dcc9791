import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { composition } from './allow-list.ts';
import { dshVersion, problemsWith } from './assertions.ts';

const image = { composition, packages: [], files: ['routine.js', 'skills/inbox-triage/SKILL.md'] };
const dsh = (name) => `@deepseek-ai/dsh-${name}`;
const withRows = (kind, edit) => ({ ...image, composition: { ...composition, [kind]: edit(composition[kind]) } });
const adding = (kind, name) => withRows(kind, (rows) => [...rows, { id: 'innocent', name }]);

test('the allow-list passes', () => {
  expect(problemsWith(image)).toEqual([]);
});

test.each([
  ['routine', 'agent-loop'],
  ['routine', 'policy'],
  ['chat', 'result-scan'],
])('a %s tree without %s is refused', (kind, id) => {
  const problems = problemsWith(withRows(kind, (rows) => rows.filter((row) => row.id !== id)));
  expect(problems).toEqual([expect.stringMatching(`the ${kind} tree lacks the core row .*${id}`)]);
});

test.each([
  ...['web', 'web-search-deepseek', 'tool-web'].map((name) => [dsh(name), 'public web']),
  ...['llm-pi-ai', 'settings-file', 'credentials-local'].map((name) => [dsh(name), 'another model route']),
  ...['session-telemetry-otel', 'command-feedback', 'message-feedback'].map((name) => [dsh(name), 'reporting']),
  ...['client-hmr', 'cordis-host-runner', 'tool-cordis'].map((name) => [dsh(name), 'runtime installation']),
  ['@deepseek-ai/cordis-plugin-hmr', 'runtime installation'],
  ...['tool-pwsh', 'skill-badge', 'session-title-first-prompt-llm'].map((name) => [dsh(name), 'dead weight']),
])('%s is refused as a row under any id, and as an import', (name, group) => {
  const problems = [`${name} is excluded: ${group}`];
  expect(problemsWith(adding('chat', name))).toEqual(problems);
  expect(problemsWith({ ...image, packages: [{ name, version: dshVersion }] })).toEqual(problems);
});

test.each([
  [dsh('tool-bash'), 'a shell'],
  [dsh('tool-subagent'), 'subagents'],
  [dsh('tool-ask-user'), 'questions'],
  ['holdfast/agents-tool', 'agent editing'],
])('the routine preset may not gain %s', (name, power) => {
  expect(problemsWith(adding('routine', name))).toEqual([`${name} gives the routine preset ${power}`]);
});

test("a model URL that is not the gateway's is refused, and so is dsh's default", () => {
  const elsewhere = withRows('routine', (rows) =>
    rows.map((row) => (row.id === 'model' ? { ...row, config: { baseURL: 'https://model.example/v1' } } : row)),
  );
  expect(problemsWith(elsewhere)).toEqual([expect.stringContaining('model URL')]);
  expect(problemsWith(adding('chat', dsh('llm-deepseek')))).toEqual([expect.stringContaining('model URL')]);
});

test.each(['AGENTS.md', 'skills/inbox-triage/CLAUDE.md'])('an image that holds %s is refused', (file) => {
  expect(problemsWith({ ...image, files: [file] })).toEqual([expect.stringContaining(file)]);
});

test('another version of dsh is refused', () => {
  const packages = [{ name: dsh('llm'), version: '0.1.0-rc.9' }];
  expect(problemsWith({ ...image, packages })).toEqual([expect.stringContaining('0.1.0-rc.9')]);
});

test('the lock file holds one version of dsh, nothing excluded and no registry address', () => {
  const lock = readFileSync(new URL('../package-lock.json', import.meta.url), 'utf8');
  const packages = Object.entries(JSON.parse(lock).packages).map(([path, { version }]) => ({
    name: path.split('node_modules/').at(-1),
    version,
  }));
  expect(packages).toContainEqual({ name: dsh('agent-loop'), version: dshVersion });
  expect(problemsWith({ ...image, packages })).toEqual([]);
  expect(lock).not.toContain('"resolved"');
});
