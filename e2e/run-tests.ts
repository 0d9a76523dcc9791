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
  'node_modules/jest/bin/jest.js',
];
const testPackages = ['gocryptfs', 'fuse3', 'bubblewrap', 'e2fsprogs', 'ripgrep', 'openssl', 'chromium'];

interface JestResults {
  numPassedTests: number;
  numFailedTests: number;
  numPendingTests: number;
  numRuntimeErrorTestSuites: number;
}

async function runProject(project: string, flags: string[], wrapper: string[] = []) {
  const file = join(resultsDir, `${project}.json`);
  const { failed } = await execa({ cwd: checkout, stdio: 'inherit', reject: false })`
    ${wrapper} ${jest} ${flags} --selectProjects=${project} --passWithNoTests --json --outputFile=${file}`;
  if (!existsSync(file)) return { passed: 0, failed: 1, skipped: 0 };
  const results = JSON.parse(await readFile(file, 'utf8')) as JestResults;
  return {
    passed: results.numPassedTests,
    // A file that does not load, or a jest that does not end well, has no failed test to count.
    failed: Math.max(results.numFailedTests + results.numRuntimeErrorTestSuites, Number(failed)),
    skipped: results.numPendingTests,
  };
}

async function runScenarios(patterns: string[]) {
  const { stdout: files } = await execa({
    cwd: checkout,
  })`${jest} ${patterns} --selectProjects=cluster --listTests --json`;
  if (files === '[]') return { passed: 0, failed: 0, skipped: 0 };

  const wasRunning = await (await machineDriver()).isRunning();
  try {
    shareImages(await loadImages(await clusterUp(), imageNames));
    return await runProject('cluster', [...patterns, '--runInBand']);
  } finally {
    if (!wasRunning) await clusterDown();
  }
}

/** Runs the unit tests, then those that need the cluster, and says whether all passed. */
export async function runTests(patterns: string[]): Promise<boolean> {
  await rm(resultsDir, { recursive: true, force: true });
  await mkdir(resultsDir, { recursive: true });
  if (canInstallDebianPackages()) await installDebianPackages(testPackages);

  // What a killed test leaves mounted goes with this namespace.
  const ownMounts = ['unshare', '--mount'];
  const canMount = !(await execa({ reject: false })`${ownMounts} true`).failed;
  const unit = await runProject('unit', patterns, canMount ? ownMounts : []);
  const scenarios = await runScenarios(patterns).catch((error: unknown) => {
    console.error(error instanceof Error ? error.message : error);
    return { passed: 0, failed: 1, skipped: 0 };
  });

  const summary = (['passed', 'failed', 'skipped'] as const).map((kind) => `${unit[kind] + scenarios[kind]} ${kind}`);
  await writeFile(join(resultsDir, 'summary.txt'), `${summary.join(', ')}\n`);
  console.log(summary.join(', '));
  return unit.failed + scenarios.failed === 0 && unit.passed + scenarios.passed > 0;
}
