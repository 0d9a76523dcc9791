// What `make soak` runs.
import { randomInt } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { wholeNumber } from '../../cli/options.ts';
import { stateDir } from '../cluster/paths.ts';
import { summary } from '../support/host-view.ts';
import { Site } from '../support/site.ts';
import { checks, type Check } from './checks.ts';
import type { Evidence } from './evidence.ts';
import { shortPlan, soakPlan, without, type Plan } from './plan.ts';
import { reportOf } from './report.ts';
import { runScenario } from './scenario.ts';
import { growthIn } from './usage.ts';

const SHOWN_PROBLEMS = 10;

const command = new Command('soak')
  .argument('[seed]', 'repeats the choices of an earlier run', wholeNumber, randomInt(1_000_000))
  .option('--short', 'inject each fault once, as make test does')
  .option('--without <faults...>', 'leave these faults out', [])
  .option('--evidence <file>', 'check what an earlier run saved, and run nothing')
  .parse();
const options = command.opts<{ short?: boolean; without: string[]; evidence?: string }>();

const log = (line: string) => console.log(`${new Date().toISOString().slice(11, 19)} ${line}`);

async function gather(plan: Plan, seed: number): Promise<Evidence> {
  log(`Seed ${seed}.`);
  const site = await Site.create(`soak-${seed}`);
  try {
    const evidence = await runScenario(site, plan, seed, log);
    const file = join(stateDir, 'soak', `${seed}.json`);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, JSON.stringify(evidence));
    log(`The evidence is in ${file}.`);
    return evidence;
  } catch (error) {
    console.error(await summary(site));
    throw error;
  } finally {
    await site.close({ keep: Boolean(process.env.KEEP) }).catch((error: Error) => log(error.message));
  }
}

const evidence = options.evidence
  ? (JSON.parse(await readFile(options.evidence, 'utf8')) as Evidence)
  : await gather(without(options.short ? shortPlan : soakPlan, options.without), command.processedArgs[0] as number);

console.log(`\n${reportOf(evidence)}\n`);
const wanted: Record<string, Check> = options.short
  ? checks
  : { ...checks, 'memory, descriptors and mounts stay flat': growthIn };
for (const [name, check] of Object.entries(wanted)) {
  const problems = [...new Set(check(evidence))];
  console.log(problems.length === 0 ? `ok      ${name}` : `FAILED  ${name} (${problems.length})`);
  for (const problem of problems.slice(0, SHOWN_PROBLEMS)) console.log(`          ${problem}`);
  if (problems.length > 0) process.exitCode = 1;
}
