// Builds the workers into dist/worker, or with `node runtime-image/build.ts DIRECTORY` into DIRECTORY/worker.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
  chmodSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { PluginTree } from '../gateway/api/worker.ts';
import { bundlePreparation, bundleWorker, sourceRoot } from './bundling/bundle.ts';
import { copyInterface } from './bundling/interface-files.ts';
import { readPackage, thirdPartyNotices } from './bundling/notices.ts';
import { composition } from './composition/allow-list.ts';
import { dshVersion, problemsWith } from './composition/assertions.ts';

function installPinnedPackages(): void {
  const installed = join(sourceRoot, 'node_modules/.package-lock.json');
  const lock = join(sourceRoot, 'package-lock.json');
  if (existsSync(installed) && statSync(installed).mtimeMs >= statSync(lock).mtimeMs) return;
  console.log(`Installing dsh ${dshVersion} into runtime-image/node_modules`);
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: sourceRoot, stdio: 'inherit' });
}

function describeTree(): PluginTree {
  return {
    digest: createHash('sha256').update(JSON.stringify({ dshVersion, composition })).digest('hex'),
    dsh: dshVersion,
    routine: composition.routine.map(({ id }) => id),
    chat: composition.chat.map(({ id }) => id),
  };
}

function printTree({ digest }: PluginTree): void {
  console.log(`dsh ${dshVersion}, plugin tree ${digest}`);
  for (const [kind, rows] of Object.entries(composition)) {
    console.log(`${kind} (${rows.length} rows)`);
    for (const { id, name } of rows) console.log(`  ${id.padEnd(28)}${name}`);
  }
}

async function buildInto(directory: string): Promise<void> {
  const [routine, chat, browser] = await Promise.all([
    bundleWorker('routine', composition.routine, directory),
    bundleWorker('chat', composition.chat, directory),
    copyInterface(composition.chat, join(directory, 'interface')),
    bundlePreparation(directory),
  ]);
  const packages = [...new Set([...routine, ...chat, ...browser])].map(readPackage);
  const tree = describeTree();
  cpSync(join(sourceRoot, 'skills'), join(directory, 'skills'), { recursive: true });
  writeFileSync(join(directory, 'package.json'), '{ "type": "commonjs" }\n');
  writeFileSync(join(directory, 'tree.json'), `${JSON.stringify(tree, null, 2)}\n`);
  writeFileSync(join(directory, 'THIRD-PARTY-NOTICES.txt'), thirdPartyNotices(packages));
  printTree(tree);

  const files = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  const problems = problemsWith({ composition, packages, files });
  if (problems.length > 0) throw new Error(`The runtime image is refused:\n- ${problems.join('\n- ')}`);
  execFileSync(process.execPath, [join(directory, 'prepare.js')], { stdio: 'inherit' });
}

// Built aside and then moved, so that a refused build leaves nothing for an image to pick up.
const target = resolve(process.argv[2] ?? join(sourceRoot, '../dist'), 'worker');
installPinnedPackages();
mkdirSync(dirname(target), { recursive: true });
const staging = mkdtempSync(`${target}-`);
try {
  await buildInto(staging);
  chmodSync(staging, 0o755);
  rmSync(target, { recursive: true, force: true });
  renameSync(staging, target);
} finally {
  rmSync(staging, { recursive: true, force: true });
}
