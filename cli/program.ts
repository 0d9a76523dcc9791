import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { register as registerFront } from './front/commands.ts';

/** The command tree. Registering loads nothing heavy: each action imports its own work. */
export function buildProgram(): Command {
  const program = new Command('holdfast')
    .description('Run AI agents on Kubernetes in pods that the cluster can schedule and stop, but cannot read.')
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride();
  const agent = new Command('agent').description('check, store, run and inspect agents').copyInheritedSettings(program);
  // areas
  registerFront(program);
  program.addCommand(agent);
  return program;
}
