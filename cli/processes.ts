import type { Command } from 'commander';

type Entry = 'runOperator' | 'runRelay';

/** The operator is a bundle of its own beside this one, so that no other command pays for loading it. */
async function start(entry: Entry, argv: string[]): Promise<void> {
  const bundle = new URL(import.meta.url.endsWith('.ts') ? '../operator/main.ts' : 'operator.js', import.meta.url);
  const entries = (await import(bundle.href)) as Record<Entry, (argv: string[]) => Promise<void>>;
  await entries[entry](argv);
}

export function register(program: Command): void {
  const processes = [
    ['operator', 'runOperator', 'reconcile Harnesses, Holders and Agents (the chart runs this)'],
    ['relay', 'runRelay', "carry holders' encrypted connections to their pods (the chart runs this)"],
  ] as const;
  for (const [name, entry, description] of processes) {
    program
      .command(name)
      .description(description)
      .argument('[flags...]')
      .helpOption(false)
      .allowUnknownOption()
      .passThroughOptions()
      .action((argv: string[]) => start(entry, argv));
  }
}
