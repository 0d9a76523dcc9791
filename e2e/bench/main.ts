// usage: node e2e/bench/main.ts [--scale=SHARE] [all | ROW...]
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { MINUTE } from '../../crds/duration.ts';
import { step } from '../cluster/progress.ts';
import { stateDir } from '../cluster/paths.ts';
import { renderTable, resultOf, type Figures } from './report.ts';
import { Rig } from './rig/rig.ts';
import { rows, rowsNamed, schedule } from './rows.ts';
import type { Trial } from './trial.ts';

const TRIAL_LIMIT_MINUTES = 15;

function usage(problem: string): never {
  console.error(`${problem}\nThe rows are: ${rows.map(({ name }) => name).join(', ')}.`);
  process.exit(2);
}

const { values, positionals: names } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: 'string', default: '1' } },
});
const scale = Number(values.scale);
if (!(scale > 0 && scale <= 1)) usage('--scale takes a share of the full size, such as 0.05.');
for (const name of names) if (rowsNamed([name]).length === 0) usage(`There is no row ${name}.`);

const chosen = rowsNamed(names);
const isNeeded = (trial: Trial) => chosen.some(({ ours, peer }) => trial === ours.trial || trial === peer?.trial);
const figures: Figures = new Map();
// Figures at another size are not the benchmark's, so they do not take the place of its results.
const resultFile = join(stateDir, scale === 1 ? 'bench.json' : 'bench-scaled.json');
const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[0]} at the start`;

function fail(...what: unknown[]): void {
  console.error(...what);
  process.exitCode = 1;
}

async function overrun(): Promise<never> {
  await sleep(TRIAL_LIMIT_MINUTES * MINUTE, undefined, { ref: false });
  throw new Error(`It took more than ${TRIAL_LIMIT_MINUTES} minutes.`);
}

async function attempt(trial: Trial, rig: Rig): Promise<void> {
  try {
    figures.set(trial, await step(trial.title, () => Promise.race([trial.run(rig), overrun()])));
    console.error(`    ${JSON.stringify(figures.get(trial))}`);
  } catch (error) {
    fail(`    "${trial.title}" failed:`, error);
  }
  const results = chosen.map((row) => resultOf(row, figures));
  writeFileSync(resultFile, `${JSON.stringify(results, null, 2)}\n`);
}

// What one trial leaves in flight must not cost the others their results.
process.on('unhandledRejection', (error) => fail(error));
mkdirSync(stateDir, { recursive: true });
await using rig = new Rig(scale);
const inBackground: Promise<void>[] = [];
for (const together of schedule) {
  const awaited: Promise<void>[] = [];
  for (const trial of [together].flat().filter(isNeeded)) {
    (trial.inBackground ? inBackground : awaited).push(attempt(trial, rig));
  }
  await Promise.all(awaited);
}
await Promise.all(inBackground);
console.log(`\n${renderTable(chosen, figures)}\n`);
console.log(
  `${machine}. Took ${Math.round(process.uptime())} s${scale === 1 ? '' : `, at ${scale} of the full size`}.`,
);
console.log(`Wrote ${resultFile}`);
