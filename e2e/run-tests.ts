import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { clusterDown, clusterUp, machineDriver } from './cluster/cluster.ts';
import { canInstallDebianPackages, installDebianPackages } from './cluster/debian.ts';
import { checkout, stateDir } from './cluster/paths.ts';
import { imageNames, loadImages, shareImages } from './images/images.ts';

const resultsDir = join(stateDir, 'test-results');
const jest = [
  process.execPath,
  '--experimental-vm-modules',
  '--disable-warning=ExperimentalWarning',
  // Each file loads its modules afresh, so the last tier of optimisation seldom earns back its time.
  '--no-turbofan',
  'node_modules/jest/bin/jest.js',
];
/** Most files spend their time waiting for other processes. */
const filesAtOnce = { unit: 4, 'cluster-alone': 1, cluster: 3 };
const testPackages = ['gocryptfs', 'fuse3', 'bubblewrap', 'e2fsprogs', 'ripgrep', 'openssl', 'chromium'];

interface JestResults {
  numPassedTests: number;
  numFailedTests: number;
  numPendingTests: number;
  numRuntimeErrorTestSuites: number;
}

type Count = Record<'passed' | 'failed' | 'skipped', number>;

async function runProject(
  project: keyof typeof filesAtOnce,
  patterns: string[],
  wrapper: string[] = [],
): Promise<Count> {
  const file = join(resultsDir, `${project}.json`);
  const { failed } = await execa({ cwd: checkout, stdio: 'inherit', reject: false })`
    ${wrapper} ${jest} ${patterns} --selectProjects=${project} --maxWorkers=${filesAtOnce[project]}
    --passWithNoTests --json --outputFile=${file}`;
  if (!existsSync(file)) return { passed: 0, failed: 1, skipped: 0 };
  const results = JSON.parse(await readFile(file, 'utf8')) as JestResults;
  return {
    passed: results.numPassedTests,
    // A file that does not load, or a jest that does not end well, has no failed test to count.
    failed: Math.max(results.numFailedTests + results.numRuntimeErrorTestSuites, Number(failed)),
    skipped: results.numPendingTests,
  };
}

async function needsCluster(patterns: string[]): Promise<boolean> {
  const { stdout } = await execa({ cwd: checkout })`${jest} ${patterns} --ignoreProjects=unit --listTests --json`;
  return stdout !== '[]';
}

async function runUnitTests(patterns: string[]): Promise<Count> {
  // What a killed test leaves mounted goes with this namespace.
  const ownMounts = ['unshare', '--mount'];
  const canMount = !(await execa({ reject: false })`${ownMounts} true`).failed;
  return runProject('unit', patterns, canMount ? ownMounts : []);
}

async function runClusterTests(patterns: string[]): Promise<Count[]> {
  const wasRunning = await (await machineDriver()).isRunning();
  try {
    shareImages(await loadImages(await clusterUp(), imageNames, { bundled: true }));
    return [await runProject('cluster-alone', patterns), await runProject('cluster', patterns)];
  } finally {
    if (!wasRunning) await clusterDown();
  }
}

/** Says whether all passed. */
export async function runTests(patterns: string[]): Promise<boolean> {
  await rm(resultsDir, { recursive: true, force: true });
  await mkdir(resultsDir, { recursive: true });
  if (canInstallDebianPackages()) await installDebianPackages(testPackages);

  // One after the other: timers and polls go on while a scenario waits for the CPU, so sharing it makes more work.
  const counts = [await runUnitTests(patterns)];
  if (await needsCluster(patterns)) counts.push(...(await runClusterTests(patterns)));
  const total = (kind: keyof Count) => counts.reduce((sum, count) => sum + count[kind], 0);
  const summary = `${total('passed')} passed, ${total('failed')} failed, ${total('skipped')} skipped`;
  await writeFile(join(resultsDir, 'summary.txt'), `${summary}\n`);
  console.log(summary);
  return total('failed') === 0 && total('passed') > 0;
}
