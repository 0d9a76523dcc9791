import { Option, type Command } from 'commander';
import type { Action, ControlOptions } from '../agent-actions.ts';
import { publicKey, repeated, wholeNumber, withHolderOptions, withKubeOptions, yesOption } from '../options.ts';
import type { DiagnoseOptions } from './diagnose.ts';
import type { DoctorOptions } from './doctor.ts';
import type { HolderAdminOptions } from './holders.ts';
import type { InviteOptions } from './invite.ts';
import type { StatusOptions } from './status.ts';

export function register(program: Command): void {
  withKubeOptions(program.command('status'))
    .description('show harnesses, holders and agents, and what needs attention')
    .option('-A, --all-namespaces', 'in every namespace')
    .option('-l, --selector <labels>', 'only objects with these labels')
    .action(async (options: StatusOptions) => (await import('./status.ts')).showStatus(options));

  withKubeOptions(program.command('doctor'))
    .description('check that the cluster can run a harness')
    .option('--harness <name>', "take the settings below from this Harness (default: the namespace's only one)")
    .option('--runtime-class <name>', 'the runtime class')
    .option('--storage-class <name>', 'the storage class')
    .addOption(new Option('--platform <name>', 'the platform').choices(['snp', 'tdx', 'simulated']))
    .option('--image <reference>', 'the runtime image, by digest')
    .option('--probe', 'boot a pod, and print the guests entry that it observed')
    .option('--memory <size>', "the probe's memory (default: that of the Harness's pods)")
    .option('--wait <seconds>', 'how long the probe may take', wholeNumber, 300)
    .action(async (options: DoctorOptions) => (await import('./doctor.ts')).doctor(options));

  withKubeOptions(program.command('diagnose'))
    .description("print a pod's state and recent events, which hold no content")
    .argument('[pods...]', '(default: every harness pod in the namespace)')
    .option('--harness <name>', "only this Harness's pods")
    .option('--operator-namespace <name>', "where the operator's key and the relay are")
    .action(async (pods: string[], options: DiagnoseOptions) =>
      (await import('./diagnose.ts')).diagnose(pods, options),
    );

  withKubeOptions(program.command('invite'))
    .description('print a link with which holders join a harness')
    .option('--harness <name>', "(default: the namespace's only one)")
    .option('--relay <host:port>', "where holders reach the relay (default: its Service's address)")
    .option('--publisher <key>', 'a key for holders to trust for runtimes and agents', repeated(publicKey))
    .option('--runtime-publisher <key>', 'a key to trust for runtimes only', repeated(publicKey))
    .option('--agent-publisher <key>', 'a key to trust for agents only', repeated(publicKey))
    .action(async (options: InviteOptions) => (await import('./invite.ts')).invite(options));

  const holder = program.command('holder').description("move or destroy a holder's folder");
  withKubeOptions(holder.command('move'))
    .description('move a holder to another pod')
    .argument('<name>')
    .option('--to <pod>', '(default: the emptiest other one)')
    .option('--wait <seconds>', 'how long to wait', wholeNumber, 900)
    .action(async (name: string, options: HolderAdminOptions) =>
      (await import('./holders.ts')).moveHolder(name, options),
    );
  withKubeOptions(holder.command('purge'))
    .description("destroy a holder's folder, and delete the Holder")
    .argument('<name>')
    .addOption(yesOption())
    .option('--wait <seconds>', 'how long to wait', wholeNumber, 300)
    .action(async (name: string, options: HolderAdminOptions) =>
      (await import('./holders.ts')).purgeHolder(name, options),
    );
}

const actions: Record<Action, string> = {
  run: 'run agents now',
  cancel: 'cancel their active runs',
  pause: 'start no more runs',
  resume: 'lift a pause; as a holder, with no name or --all, also the pause after a 402',
  retry: 'as a holder, offer the changes that were set aside again',
};

export function registerAgent(agent: Command): void {
  for (const [action, description] of Object.entries(actions) as [Action, string][]) {
    const command = withHolderOptions(agent.command(action))
      .description(description)
      .argument('[names...]')
      .option('--all', "all of your agents, or all of the namespace's")
      .action(async (names: string[], options: ControlOptions) =>
        (await import('../control-agents.ts')).controlAgents(action, names, options),
      );
    if (action === 'run') command.option('--wait', 'stay until the run ends, and fail unless it succeeds');
    if (action === 'retry') continue;
    command
      .option('--cluster', 'act on Agent objects, even with a wallet at hand')
      .option('-l, --selector <labels>', 'Agent objects with these labels')
      .option('--holder <name>', "this Holder's Agent objects");
  }
}
