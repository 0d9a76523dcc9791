import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { execa } from 'execa';
import { checkout } from '../cluster/paths.ts';
import { toolPath } from '../cluster/tools.ts';
import { Site } from '../support/site.ts';

const timeoutMs = 600_000;
const scratch = mkdtempSync(join(tmpdir(), 'holdfast-package-'));
const repository = join(scratch, 'repository');
// As in a user's shell: the checkout's Node is not on the path.
const PATH = process.env
  .PATH!.split(delimiter)
  .filter((entry) => !entry.startsWith(checkout))
  .join(delimiter);
const inShell = (cwd: string) => execa({ cwd, env: { PATH, NODE_OPTIONS: '' } });

beforeAll(async () => {
  const { stdout: files } = await execa({
    cwd: checkout,
    lines: true,
  })`git ls-files --cached --others --exclude-standard`;
  const { stdout: deleted } = await execa({ cwd: checkout, lines: true })`git ls-files --deleted`;
  for (const file of files.filter((file) => !deleted.includes(file)))
    cpSync(join(checkout, file), join(repository, file));
  const git = inShell(repository);
  await git`git init --quiet`;
  await git`git add .`;
  await git`git -c user.name=test -c user.email=test@example.com commit --quiet --message=release`;
  await git`cp -a ${join(checkout, 'node_modules')} .`;
}, timeoutMs);
afterAll(() => rmSync(scratch, { recursive: true }), timeoutMs);

const sources = {
  'the tarball': async () => {
    await inShell(repository)`npm pack --pack-destination ${scratch}`;
    return join(
      scratch,
      readdirSync(scratch).find((name) => name.endsWith('.tgz'))!,
    );
  },
  'a git URL': async () => `git+file://${repository}`,
};

test.each(Object.entries(sources))(
  "installed from %s, the package's own chart and CLI take an agent to a finished run",
  async (name, source) => {
    const folder = join(scratch, name);
    mkdirSync(folder);
    await inShell(folder)`npm install --prefix . --no-audit --no-fund --prefer-offline ${await source()}`;
    const env = { PATH: [PATH, join(folder, 'node_modules/.bin')].join(delimiter) };
    expect((await execa({ env })`${toolPath('kubectl')} holdfast --help`).stdout).toContain('consent');

    const site = await Site.create(`package-${name.split(' ')[1]}`, {
      packageRoot: join(folder, 'node_modules/holdfast'),
    });
    try {
      await Promise.all([site.installChart(), site.applyFront('model'), site.applyFront('mail')]);
      await site.applyHarness({ 'spec.replicas': 1 });
      const alice = await site.addHolder('alice');
      await site.waitUntilReady();
      await site.consent(alice);
      await site.applyAgent(alice, 'inbox-triage');
      expect(await site.waitForRun('inbox-triage')).toMatchObject({ outcome: 'Succeeded' });
    } finally {
      await site.close();
    }
  },
  timeoutMs,
);

test(
  'the gateway built in another folder has the same bytes',
  async () => {
    await execa({ cwd: repository })`${process.execPath} scripts/build.ts gateway`;
    const { stdout } = await execa({
      reject: false,
    })`diff --recursive --brief ${join(checkout, 'dist/gateway')} ${join(repository, 'dist/gateway')}`;
    expect([stdout, readdirSync(join(repository, 'dist/gateway'))]).toEqual(['', expect.arrayContaining(['main.js'])]);
  },
  timeoutMs,
);
