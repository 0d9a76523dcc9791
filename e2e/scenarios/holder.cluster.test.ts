import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { afterAll, expect } from '@jest/globals';
import { execa } from 'execa';
import type { Browser, Page } from 'playwright-core';
import { tarOf } from '../../cli/holder/pod.fixture.ts';
import { HOLDER_PREFIX } from '../../gateway/api/holder.ts';
import { launchChromium } from '../../runtime-image/worker/browser.fixture.ts';
import { listenOnLoopback } from '../cluster/loopback.ts';
import { stateDir } from '../cluster/paths.ts';
import { waitFor } from '../cluster/wait.ts';
import { assistantName } from '../services/inbox-assistant.ts';
import { script } from '../services/script.ts';
import { everyLog, everyObject } from '../support/host-view.ts';
import { Person } from '../support/person.ts';
import { scenario } from '../support/scenario.fixture.ts';
import { askAbout, bash, holdfastOpen, keepRunning, postToSocket, toolResults, write } from './holder-open.fixture.ts';
import { Receiver, receiverValues } from '../support/receiver.ts';

const marker = randomBytes(8).toString('hex');
/** A folder as the reference system has them. */
const digest = `Weekly Digest ${marker}`;
const digestFiles = {
  'agent.md': '\uFEFF# Résumé\r\n\r\n  Keep it short.  \r\n',
  'agent.yaml': `prompt: ${JSON.stringify(
    `Prompt-${marker} ${script(
      { tool: 'mail.send', args: { to: 'team@example.com', subject: 'Digest', body: 'All is well.' } },
      { tool: 'skill', args: { name: 'style' } },
      { tool: 'write', args: { file_path: 'runs/digest.md', content: '{{result}}' } },
    )}`,
  )}
trigger:
  on: mail.changes
min_interval: 10m
policy:
  rules: [{name: confirm-sends, tool: mail.send, verdict: ask}]
`,
  '.agents/skills/style/SKILL.md': '---\nname: style\ndescription: How to write.\n---\nUse short words.\n',
};

let alice: Person, bob: Person, receiver: Receiver, browser: Browser, wallet: Page, chat: Page;
let opened: Awaited<ReturnType<typeof holdfastOpen>>;
const relayed: Buffer[][] = [];
const cleanUps: (() => unknown)[] = [];

afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())), 60_000);
const { test, beforeAll } = scenario('holder', {
  values: { ...receiverValues, monitoring: { objectMetrics: true } },
  async harness(site) {
    receiver = await Receiver.start(site);
    return {};
  },
});

/** A port in front of the relay's that keeps every byte, for each direction of each connection. */
async function tap(relayPort: number): Promise<number> {
  const { server, port } = await listenOnLoopback();
  server.unref().on('connection', (caller) => {
    const relay = connect(relayPort, '127.0.0.1');
    for (const [from, to] of [
      [caller, relay],
      [relay, caller],
    ]) {
      const chunks: Buffer[] = [];
      relayed.push(chunks);
      from.on('data', (chunk) => chunks.push(chunk)).on('error', () => to.destroy());
      from.setNoDelay().pipe(to);
    }
  });
  return port;
}

async function writeFolder(person: Person, name: string, files: Record<string, string>): Promise<string> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(person.dir, name, path)), { recursive: true });
    await person.write(join(name, path), text);
  }
  return join(person.dir, name);
}

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const photograph = (page: Page, name: string) =>
  page.screenshot({ path: join(stateDir, 'screenshots', `${name}.png`) });

async function say(text: string): Promise<void> {
  await chat.getByPlaceholder(/Describe a job|Message the agent/).fill(text);
  await chat.keyboard.press('Enter');
}

beforeAll(async ({ site, model }) => {
  const relay = `127.0.0.1:${await tap(await site.forward('service/holdfast-relay', 443))}`;
  const invite = ['invite', '-n', site.namespace, '--relay', relay, '--runtime-publisher', site.publisher.publicKey];
  const link = await site.publisher.run(...invite);

  async function accept(name: string): Promise<Person> {
    const person = await Person.create(name, site.dir);
    await rm(person.wallet);
    person.kubeconfig = join(person.dir, 'no-kubeconfig');
    const joining = keepRunning(person, 'join', link, '--name', name, '--allow-simulated', '--yes');
    cleanUps.push(joining.stop);
    await site.kubectl.apply(
      await waitFor('the Holder', () => /^apiVersion.*publicKey.*?\n/s.exec(joining.stdout)?.[0]),
    );
    await site.waitForCondition('holder', name, 'Consented');
    await waitFor('the wallet to know', () => person.run('agent', 'list'));
    return person;
  }
  [alice, bob, browser] = await Promise.all([accept('alice'), accept('bob'), launchChromium()]);
  opened = await holdfastOpen(alice, model);
  cleanUps.push(opened.stop, () => browser.close());
});

test('a holder with no kubeconfig asks for an agent in chat, approves it, and reads its first run', async ({
  site,
  mail,
}) => {
  expect((await alice.attempt('status', '-n', site.namespace)).failed).toBe(true);
  const context = await browser.newContext({ viewport: { width: 1180, height: 760 }, locale: 'en-GB' });
  context.setDefaultTimeout(60_000);
  const errors: string[] = [];
  context.on('weberror', (failure) => errors.push(failure.error().message));
  wallet = await context.newPage();
  await wallet.goto(opened.wallet);
  await wallet.getByText('This pod is not a confidential VM').first().waitFor();
  await photograph(wallet, 'wallet-empty');

  [chat] = await Promise.all([
    context.waitForEvent('page'),
    wallet.getByRole('link', { name: 'Open chat' }).first().click(),
  ]);
  await chat.getByPlaceholder(/Describe a job/).waitFor();
  await photograph(chat, 'chat-empty');
  await say('I want an assistant that triages my inbox');
  await chat.getByText('It starts once you approve it').waitFor();
  await photograph(chat, 'chat-proposal');
  const inSidebar = chat.getByRole('treeitem', { name: assistantName });
  expect(await inSidebar.count()).toBe(0);

  const ask = wallet.getByRole('article', { name: 'proposed in chat' });
  await ask.getByText('Never send mail.').waitFor();
  await ask.getByRole('button', { name: 'Approve', disabled: false }).waitFor();
  await photograph(wallet, 'wallet-ask');
  await ask.getByRole('button', { name: 'Approve' }).click();
  await inSidebar.waitFor();

  // A feed starts from now, so mail counts only once the pod is listening.
  await waitFor('the feed', async () => (await mail.requests()).some(({ body }) => body.includes('"since"')));
  await Promise.all([
    mail.deliver({
      from: 'sam@example.com',
      subject: 'Is the boiler fixed?',
      body: 'The tenants ask about hot water.',
    }),
    mail.deliver({ from: 'bank@example.com', subject: 'Invoice 2291 is overdue', body: 'Please pay it by Friday.' }),
  ]);
  await inSidebar.click();
  await chat
    .getByRole('treeitem', { name: /\d\d:\d\d/ })
    .first()
    .click();
  await chat.getByText('The report is in').waitFor();
  await chat.getByText('The tenants ask about hot water.').last().waitFor();
  await wallet.getByRole('article', { name: assistantName }).getByText('Succeeded').first().waitFor();
  await photograph(chat, 'chat-run');
  await photograph(wallet, 'wallet-agents');

  const [report] = await Promise.all([
    context.waitForEvent('page'),
    chat
      .getByRole('button', { name: /^runs\/.*\.md$/ })
      .last()
      .click(),
  ]);
  await report.getByText('# Inbox triage').waitFor();

  await wallet.getByRole('link', { name: 'What was verified' }).click();
  await wallet.getByText('scripted').first().waitFor();
  await photograph(wallet, 'wallet-verified');
  await wallet.getByRole('link', { name: 'Ledger' }).click();
  await wallet.locator('.entry summary').getByText('mail.read').first().waitFor();
  await photograph(wallet, 'wallet-ledger');
  expect(errors).toEqual([]);
});

test('a Markdown image in what the model says makes no request', async () => {
  const { server, port } = await listenOnLoopback();
  let connections = 0;
  server.unref().on('connection', (socket) => (connections++, socket.destroy()));
  const blocked = chat.waitForEvent('requestfailed', (request) => request.url().endsWith('/pixel.png'));
  await say(script({ say: `Look: ![chart](http://127.0.0.1:${port}/pixel.png)` }));
  expect((await blocked).failure()?.errorText).toBe('csp');
  await browser.close();
  await once(server.close(), 'close');
  expect(connections).toBe(0);
});

test("an agent that one holder pulls and another pushes does the same, under the second's own approvals", async ({
  mail,
}) => {
  await alice.run('agent', 'push', await writeFolder(alice, digest, digestFiles));
  await alice.run('agent', 'run', digest, '--wait');
  const pulled = join(bob.dir, digest);
  await alice.run('agent', 'pull', digest, pulled);
  await bob.run('agent', 'push', pulled);
  await bob.run('agent', 'run', digest, '--wait');

  const back = await bob.pull(digest);
  for (const path of ['agent.md', '.agents/skills/style/SKILL.md']) expect(read(back, path)).toBe(digestFiles[path]);
  const meaning = (folder: string) => bob.json('agent', 'check', folder);
  expect(await meaning(back)).toEqual(await meaning(join(alice.dir, digest)));
  expect(read(back, 'runs/digest.md')).toContain('Use short words.');
  expect(read(back, 'runs/digest.md')).toBe(read(pulled, 'runs/digest.md'));

  expect(await mail.outbox()).toEqual([]);
  await bob.run('approve', (await askAbout(bob, 'team@example.com')).id, '--yes');
  await waitFor("Bob's mail", async () => (await mail.outbox()).length === 1);
  expect(await alice.json('asks')).toMatchObject([{ subject: { agent: digest, tool: 'mail.send' } }]);
});

test('an ask is raised once, and announced by wallet serve and, without content, by the webhook', async () => {
  const serving = keepRunning(alice, 'wallet', 'serve');
  cleanUps.push(serving.stop);
  await waitFor('the open ask', () => serving.stdout.includes('wants to call mail.send'));
  await alice.run('agent', 'run', digest, '--wait');
  await opened.converse({ tool: 'agents', args: { operation: 'remove', name: digest } });
  await waitFor('the new ask', () => serving.stdout.includes(`Remove agent "${digest}"`));
  await serving.stop();
  expect(serving.stdout.match(/holdfast asks/g)).toHaveLength(2);

  const notice = await waitFor('the notice', async () =>
    (await receiver.bodies('/asks/alice')).map((body) => JSON.parse(body)).find(({ openAsks }) => openAsks === 2),
  );
  expect(notice).toEqual({
    namespace: expect.any(String),
    holder: 'alice',
    openAsks: 2,
    text: 'alice has 2 open asks in Holdfast.',
  });
});

test('a run cannot edit its definition, a skill or another agent, or call the agents tool', async ({ model }) => {
  const paths = ['agent.md', 'agent.yaml', '.agents/skills/style/SKILL.md', '/folder/skills/inbox-triage/SKILL.md'];
  paths.push(`../${digest}/agent.md`, `../${digest}/state/note`);
  const steps = [
    ...paths.map(write),
    { tool: 'agents', args: { operation: 'pause', name: digest } },
    write('state/note'),
  ];
  const files = { ...digestFiles, 'agent.yaml': `prompt: ${JSON.stringify(`Meddle. ${script(...steps)}`)}\n` };
  await alice.run('agent', 'push', await writeFolder(alice, 'Meddler', files));
  await alice.run('agent', 'run', 'Meddler');
  expect(await toolResults(model, 'Meddle.', steps.length)).toEqual([
    ...paths.map(() => expect.stringContaining('cannot be written')),
    expect.stringContaining('no tool named "agents"'),
    expect.stringContaining('Created file'),
  ]);
  expect(await alice.run('agent', 'logs', 'Meddler', '-f')).toMatch(/ end +\w+/);
});

test('a chat shell cannot reach the network, change a definition or approve an ask', async ({ site }) => {
  const address = await site.kubectl.run('get', 'service/receiver', '--output=jsonpath={.spec.clusterIP}');
  const dial = (host: string, port: number) =>
    `node -e 'net.connect(${port}, "${host}", function () { console.log("open"); this.destroy() }).on("error", (e) => console.log(e.code))'`;
  expect(await site.shell('main-0', `${dial(address, 8000)}; ${dial('127.0.0.1', 8443)}`)).toBe('open\nopen');

  const { id } = await askAbout(alice, 'removal');
  const answer = { id, approve: true, at: Date.now() };
  expect(
    await opened.converse(
      bash(dial(address, 8000)),
      bash(dial('127.0.0.1', 8443)),
      bash('echo changed >>agents/Meddler/agent.md'),
      postToSocket(`${HOLDER_PREFIX}/answer`, answer),
      postToSocket('/agents', { operation: 'approve', ...answer }),
    ),
  ).toEqual([
    expect.stringContaining('ENETUNREACH'),
    expect.stringMatching(/ECONNREFUSED|ENETUNREACH/),
    expect.stringMatching(/Read-only file system|Permission denied/),
    expect.stringMatching(/^404/),
    expect.stringMatching(/^400/),
  ]);
  await alice.run('deny', id);
});

test('an invalid skill is reported with file and line, in chat and by agent push', async () => {
  const path = '.agents/skills/style/SKILL.md';
  const files = { 'agent.md': 'Write.', [path]: '---\ndescription: How to write.\nname: Not A Name\n---\nBriefly.\n' };
  const results = await opened.converse(
    { tool: 'agents', args: { operation: 'propose', name: 'Broken', files } },
    {
      tool: 'agents',
      args: { operation: 'propose', kind: 'skill', name: 'style', files: { 'SKILL.md': files[path] } },
    },
  );
  expect(results).toEqual([expect.stringContaining(`${path}:3`), expect.stringContaining('SKILL.md:3')]);
  await writeFolder(alice, 'Broken', files);
  expect(await alice.attempt('agent', 'push', 'Broken')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`Broken/${path}:3`),
  });
});

test('an approved edit of a starter skill shows in the next session', async () => {
  const load = { tool: 'skill', args: { name: 'inbox-triage' } };
  const files = { 'SKILL.md': '---\nname: inbox-triage\ndescription: Sort mail.\n---\nLandlords come first.\n' };
  const propose = { tool: 'agents', args: { operation: 'propose', kind: 'skill', name: 'inbox-triage', files } };
  expect((await opened.converse(propose, load))[1]).not.toContain('Landlords');
  await alice.run('approve', (await askAbout(alice, 'Landlords')).id, '--yes');
  expect(await opened.converse(load)).toEqual([expect.stringContaining('Landlords come first.')]);
});

test('links planted in the pod give pull and export nothing, and an export brings another holder the history', async () => {
  const plant = 'ln -s /etc/passwd file && ln -s /etc folder && ln -s ../../.. up && ls';
  expect(await opened.converse(bash(`cd agents/Meddler/state && ${plant}`))).toEqual(['file\nfolder\nnote\nup\n']);
  expect(readdirSync(join(await alice.pull('Meddler'), 'state'))).toEqual(['note']);

  const archive = join(bob.dir, 'from-alice.tar');
  await alice.run('folder', 'export', archive);
  const { stdout: listing } = await execa`tar --list --verbose --file ${archive}`;
  expect(listing).toContain('Meddler/state/note');
  expect(listing).not.toMatch(/^l|state\/(file|folder|up)/m);

  await bob.run('folder', 'import', archive, '--yes');
  const runs = join(await bob.pull(assistantName), 'runs');
  const [report] = readdirSync(runs);
  expect(read(runs, report)).toContain('Inbox triage');
  expect(await bob.run('agent', 'logs', assistantName, report.replace('.md', ''))).toContain('The report is in');
});

test("a link or .. on the holder's machine gives push and import nothing outside their folder", async () => {
  const outside = await bob.write('outside.md', 'Not for the pod.');
  const linked = await writeFolder(bob, 'Linked', { 'agent.yaml': 'prompt: Hello.\n' });
  await symlink(outside, join(linked, 'agent.md'));
  expect(await bob.attempt('agent', 'push', linked)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('link'),
  });

  async function importing(...entries: Parameters<typeof tarOf>[0]) {
    const manifest = { name: 'holdfast-folder.json', text: '{"version":1}' };
    await writeFile(join(bob.dir, 'made.tar'), await tarOf([manifest, ...entries]));
    return bob.attempt('folder', 'import', 'made.tar', '--yes');
  }
  expect((await importing({ name: 'agents/Meddler/state/../../../../escaped', text: 'Out.' })).exitCode).toBe(1);
  await importing(
    { name: 'agents/Meddler/state/door', type: 'symlink', linkname: '../../../files' },
    { name: 'agents/Meddler/state/door/escaped', text: 'In.' },
  );
  await bob.run('folder', 'export', 'after.tar');
  const { stdout: names } = await execa({ cwd: bob.dir, lines: true })`tar --list --file after.tar`;
  expect(names.filter((name) => /escaped|Linked/.test(name))).toEqual(['agents/Meddler/state/door/escaped']);
  expect(existsSync(join(bob.dir, '../escaped'))).toBe(false);
});

test("a private agent's name and prompt are in no object, log, metric or notice, nor in what the relay carries", async ({
  site,
  model,
}) => {
  const metricsOf = async (name: string) =>
    (await fetch(`http://127.0.0.1:${await site.forward(`deployment/holdfast-${name}`, 8080)}/metrics`)).text();
  const [objects, logs, operator, relay] = await Promise.all([
    everyObject(site),
    everyLog(site),
    metricsOf('operator'),
    metricsOf('relay'),
  ]);
  const carried = relayed.map((chunks) => Buffer.concat(chunks).toString('latin1')).join('\n');
  const posted = [...(await receiver.bodies('/asks/alice')), ...(await receiver.bodies('/v1/logs'))].join('\n');

  // Each search can find what is there.
  expect(JSON.stringify(await model.requests())).toContain(`Prompt-${marker}`);
  expect(objects).toContain('holdfast.dev/private-agent');
  expect(logs).toContain('holdfast-operator');
  expect(operator).toContain('alice');
  expect(relay).toContain('holdfast_relay');
  expect(carried).toContain(site.namespace);
  expect(posted).toContain('holdfast.ledger');

  const secrets = new RegExp(`.{0,60}(${marker}|weekly.digest|inbox.assistant|meddle|has just arrived).{0,60}`, 'i');
  for (const text of [objects, logs, operator, relay, carried, posted]) expect(secrets.exec(text)?.[0]).toBeUndefined();
});
