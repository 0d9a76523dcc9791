import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import * as attestation from './attestation/commands.ts';
import * as author from './author/commands.ts';
import { messageOf, UsageError } from './failure.ts';
import * as front from './front/commands.ts';
import * as holder from './holder/commands.ts';
import * as ledger from './ledger/commands.ts';
import { note } from './output.ts';
import * as platform from './platform/commands.ts';
import * as processes from './processes.ts';
import * as sign from './sign/commands.ts';
import * as wallet from './wallet/commands.ts';

/** The command tree. Registering loads nothing heavy: each action imports its own work. */
export function buildProgram(): Command {
  const program = new Command('holdfast')
    .description('Run AI agents on Kubernetes in pods that the cluster can schedule and stop, but cannot read.')
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride();

  program.commandsGroup('For holders:');
  for (const area of [holder, wallet, ledger]) area.register(program);

  const agent = program.commandsGroup('For agents and their authors:').command('agent');
  agent.description('check, store, run and inspect agents');
  for (const area of [author, holder, platform]) area.registerAgent(agent);
  for (const area of [sign, author]) area.register(program);

  program.commandsGroup('For the platform team:');
  for (const area of [platform, attestation, front, processes]) area.register(program);
  return program.helpCommand(true);
}

/** kubectl takes its flags before the command too, as in `-n team status`. */
function withCommandFirst(argv: string[]): string[] {
  const [flag, joined] = /^(?:-[no]|--(?:namespace|context|kubeconfig|wallet|output))(=.*)?$/.exec(argv[0] ?? '') ?? [];
  const length = joined ? 1 : 2;
  return flag ? [...withCommandFirst(argv.slice(length)), ...argv.slice(0, length)] : argv;
}

/** Sets the exit code: 1 for a refusal, 2 for a wrong call. */
export async function run(argv: string[]): Promise<void> {
  try {
    await buildProgram().parseAsync(withCommandFirst(argv), { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
    } else {
      note(`error: ${messageOf(error)}`);
      process.exitCode = error instanceof UsageError ? 2 : 1;
    }
  }
}
