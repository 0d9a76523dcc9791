import { type Command, InvalidArgumentError } from 'commander';
import { time, wholeNumber } from '../options.ts';
import { outputOption } from '../output.ts';
import type { CheckOptions } from './check-agent.ts';
import type { PolicyOptions } from './check-policy.ts';
import type { ExportOptions } from './export-agent.ts';
import type { ImportOptions } from './import-agent.ts';

const MAX_COUNT = 100_000;

function count(text: string): number {
  if (wholeNumber(text) > MAX_COUNT) throw new InvalidArgumentError(`It must be at most ${MAX_COUNT}.`);
  return Number(text);
}

export function registerAgent(agent: Command): void {
  agent
    .command('check')
    .description("check an agent's folder, and show when it would run")
    .argument('<folder>', 'the folder that holds agent.md')
    .option('--from <time>', 'list runs after this RFC 3339 time (default: now)', time)
    .option('--count <n>', 'how many runs to list', count, 5)
    .addOption(outputOption())
    .action(async (folder: string, options: CheckOptions) =>
      (await import('./check-agent.ts')).checkAgent(folder, options),
    );

  agent
    .command('import')
    .description('print a folder as an Agent resource')
    .argument('<folder>', 'the folder that holds agent.md')
    .requiredOption('--holder <name>', 'the Holder that owns the agent')
    .option('--name <name>', "the agent's name (default: the folder's)")
    .option('-n, --namespace <name>', 'the namespace to write into the resource')
    .addOption(outputOption())
    .action(async (folder: string, options: ImportOptions) =>
      (await import('./import-agent.ts')).importAgent(folder, options),
    );

  agent
    .command('export')
    .description('write an Agent resource out as a folder')
    .argument('<manifest>', 'a file that holds the Agent, or - for standard input')
    .argument('<folder>', 'where to write agent.md, agent.yaml and the skills')
    .option('--name <name>', "the Agent's metadata.name, if the file holds several")
    .option('--force', 'replace files that differ')
    .addOption(outputOption())
    .action(async (manifest: string, folder: string, options: ExportOptions) =>
      (await import('./export-agent.ts')).exportAgent(manifest, folder, options),
    );
}

export function register(program: Command): void {
  program
    .command('policy')
    .description('try out policies')
    .command('check')
    .description("show a policy's verdict on one tool call")
    .argument('<policy>', 'a YAML file with default and rules, or - for standard input')
    .requiredOption('--tool <name>', "<server>.<call>, or a built-in's bare name")
    .option('--args <json>', "the call's arguments", '{}')
    .option('--unattended', 'as in a run, with nobody present')
    .addOption(outputOption())
    .action(async (file: string, options: PolicyOptions) =>
      (await import('./check-policy.ts')).checkPolicy(file, options),
    );
}
