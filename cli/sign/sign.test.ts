import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeEach, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { agentSchema, definitionDigest, definitionOf } from '../../crds/agent.ts';
import { someKey } from '../../egress/identity/configuration.fixture.ts';
import { verifyDefinition } from '../../egress/keys/definition-signature.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';

const home = useHome();
let publicKey: string;
beforeEach(async () => void ({ publicKey } = await holdfastJson('wallet', 'init')));

const example = (path: string) => readFileSync(new URL(`../../examples/${path}`, import.meta.url), 'utf8');
const head = 'apiVersion: holdfast.dev/v1alpha1\nkind: Agent\nmetadata: {name: a}\n';
const agent = `${head}spec:   # mine\n    # who\n    holder:   alice\n    instructions: |+\n        Text.\n\n`;
const TOKEN = /eyJ[\w-]+\.[\w-]+\.[\w-]+/g;

async function signed(text: string, ...flags: string[]): Promise<string> {
  writeFileSync(home('file.yaml'), text);
  await holdfastJson('sign', home('file.yaml'), ...flags);
  expect((await holdfast('sign', '--check', '--signer', publicKey, home('file.yaml'))).code).toBe(0);
  return readFileSync(home('file.yaml'), 'utf8');
}

const withSignature = agent.replace('# mine\n', '# mine\n    signature: "…"\n');
const windows = (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
const flow = `${head}spec: {holder: alice, instructions: Text.}`;
const other = '# first\n---\napiVersion: v1\nkind: ConfigMap\ndata: {on:   yes}\n---\n---\n';

test.each([
  ['comments and odd spacing', agent, withSignature],
  ['CRLF and a byte-order mark', windows(agent), windows(withSignature)],
  ['other documents', `${other}${agent}---\n${agent}`, `${other}${withSignature}---\n${withSignature}`],
  ['a flow mapping', flow, flow.replace('{holder', '{"signature": "…",holder')],
  ['an empty signature', `${agent}    signature: '' # CI\n`, `${agent}    signature: "…" # CI\n`],
  [
    'a folded signature',
    `${agent}    signature: >-\n      old\n    paused: true\n`,
    `${agent}    signature: "…"\n    paused: true\n`,
  ],
])('signing a file with %s changes nothing but the signature', async (_, before, after) => {
  expect((await signed(before)).replace(TOKEN, '…')).toBe(after);
});

test('JSON stays JSON', async () => {
  expect(JSON.parse(await signed(JSON.stringify(parse(agent), undefined, 2))).spec.signature).toMatch(TOKEN);
});

test.each([
  ['the signer', '', [], () => publicKey],
  ['a Holder in the same files', `---\n${example('holder.yaml')}`, [], () => someKey],
  ['a named key', '', ['--holder-key', someKey], () => someKey],
  ['anyone', '', ['--any-holder'], () => null],
])('an agent can be signed for %s', async (_, more, flags, holder) => {
  const [token] = (await signed(agent + more, ...flags)).match(TOKEN)!;
  expect((await verifyDefinition(token)).claims).toMatchObject({
    holder: holder(),
    digest: definitionDigest(definitionOf(agentSchema.parse(parse(agent)))),
  });
});

test('a runtime and a front are signed with a serial', async () => {
  const front = await holdfast(
    'front',
    'manifest',
    new URL('../../examples/fronts/mail.yaml', import.meta.url).pathname,
  );
  await signed(`${example('harness.yaml')}---\n${front.stdout}`, '--serial', '7');
  expect(await holdfastJson('sign', '--check', home('file.yaml'))).toMatchObject([
    { name: 'Harness/main', serial: 7 },
    { name: 'Deployment/mail', serial: 7 },
  ]);
});

test.each([
  ['an edited agent', () => agent, (text: string) => text.replace('Text.', 'Other.'), 'changed after it was signed'],
  ['an unsigned agent', () => agent, () => agent, 'is not signed'],
  ['an edited runtime', () => example('harness.yaml'), (text: string) => text.replace('256Mi', '1Gi'), 'Sign again'],
  [
    'a renamed harness',
    () => example('harness.yaml'),
    (text: string) => text.replace('name: main', 'name: b'),
    'under the name main',
  ],
])('--check fails for %s, and writes nothing', async (_, original, edit, words) => {
  const edited = edit(await signed(original()));
  writeFileSync(home('file.yaml'), edited);
  expect(await holdfast('sign', '--check', home('file.yaml'))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(words),
  });
  expect(readFileSync(home('file.yaml'), 'utf8')).toBe(edited);
});

test('--stale leaves a good signature alone, and --check can ask for a signer', async () => {
  const once = await signed(agent);
  expect(await signed(once, '--stale')).toBe(once);
  expect((await holdfast('sign', '--check', '--signer', someKey, home('file.yaml'))).code).toBe(1);
});

test('a fault in one file of a folder is named by line, and leaves all unsigned', async () => {
  mkdirSync(home('agents'));
  writeFileSync(home('agents/a.yaml'), agent);
  writeFileSync(home('agents/b.yaml'), `${agent}    promt: Go.\n`);
  expect(await holdfast('sign', home('agents'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('b.yaml:10'),
  });
  expect(readFileSync(home('agents/a.yaml'), 'utf8')).toBe(agent);
});

test('line ends of CR alone are named as the cause, and the file is left as it was', async () => {
  const saved = agent.replaceAll('\n', '\r');
  writeFileSync(home('file.yaml'), saved);
  expect(await holdfast('sign', home('file.yaml'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('CR alone'),
  });
  expect(readFileSync(home('file.yaml'), 'utf8')).toBe(saved);
});
