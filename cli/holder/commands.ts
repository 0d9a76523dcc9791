import { InvalidArgumentError, type Command } from 'commander';
import {
  publicKey,
  repeated,
  wholeNumber,
  withHolderOptions,
  withWalletOptions,
  yesOption,
  type ConfirmOptions,
  type HolderOptions,
} from '../options.ts';
import type { OpenOptions } from '../page/open.ts';
import type { Place } from '../wallet/enrolment.ts';
import type { ConsentOptions } from './consent.ts';
import type { JoinOptions } from './join.ts';

type Options = HolderOptions & ConfirmOptions;

export function register(program: Command): void {
  withConsentOptions(withWalletOptions(program.command('join')), 900)
    .description('accept an invitation: make a wallet, print your Holder, and consent')
    .argument('<link>', 'the invitation')
    .option('--name <name>', "the Holder's name (default: your login)")
    .option('--passphrase', 'encrypt a new wallet')
    .option('--relay <host:port>', "use this relay in place of the link's")
    .option('--no-publishers', "do not trust the link's publishers: approve each upgrade and agent yourself")
    .option('--no-consent', 'stop after printing the Holder')
    .action(async (link: string, options: JoinOptions) => (await import('./join.ts')).join(link, options));

  withConsentOptions(withHolderOptions(program.command('consent')), 30)
    .description('verify your pod, read what it is, and give it the key of your folder')
    .option('--dry-run', 'show the pod and send nothing')
    .option('--identity <digest>', 'refuse a pod with any other identity', digest)
    .option('--publisher <key>', 'trust a key for runtimes and agents', repeated(publicKey))
    .option('--runtime-publisher <key>', 'trust a key for runtimes only', repeated(publicKey))
    .option('--agent-publisher <key>', 'trust a key for agents only', repeated(publicKey))
    .option('--drop-publisher <key>', 'stop trusting a key', repeated(publicKey))
    .option('--min-serial <number>', "the oldest signed runtime to accept (default: this one's)", wholeNumber)
    .option('--min-tcb <json>', "the oldest firmware to accept (default: this pod's)")
    .option('--next <file>', 'also accept the runtime of this Harness manifest, in advance')
    .option('--next-identity <digest>', 'also accept this identity, in advance', repeated(digest))
    .option('--reset', 'forget the publishers, policy, minimums and identities of last time')
    .option('--accept-restore', 'take a record that was restored from an older copy')
    .option('--moved-from <namespace/harness>', 'the volume came from that harness', place)
    .action(async (options: ConsentOptions) => (await import('./consent.ts')).consent(options));

  withHolderOptions(program.command('revoke'))
    .description('withdraw your consent: stop your agents and lock your folder')
    .addOption(yesOption().hideHelp())
    .action(async (options: Options) => (await import('./withdraw.ts')).revoke(options));

  withHolderOptions(program.command('open'))
    .description("open your wallet's page and chat in a browser")
    .option('--no-browser', 'only print the addresses')
    .option('--port <number>', "the port of the wallet's page (default: any free one)", port)
    .option('--chat-port <number>', 'the port of chat (default: any free one)', port)
    .action(async (options: OpenOptions) => (await import('../page/open.ts')).open(options));

  registerAsks(program);
  registerFolder(program.command('folder').description('take your whole folder out, bring it in, or destroy it'));
}

function withConsentOptions(command: Command, waitSeconds: number): Command {
  return command
    .addOption(yesOption())
    .option('--allow-simulated', 'accept a simulated pod, which protects nothing from the host')
    .option('--policy <file>', 'your own rules for tool calls')
    .option('--new-folder', 'start with an empty folder although this wallet has seen one here')
    .option('--wait <seconds>', 'how long to wait for the Holder and its pod', wholeNumber, waitSeconds);
}

function registerAsks(program: Command): void {
  withHolderOptions(program.command('asks'))
    .description('list what waits for your answer, or show one ask in full')
    .argument('[id]')
    .action(async (id: string | undefined, options: Options) => (await import('./asks.ts')).listAsks(id, options));

  withHolderOptions(program.command('approve'))
    .description('read an ask and approve it')
    .argument('<id>')
    .addOption(yesOption())
    .action(async (id: string, options: Options) => (await import('./asks.ts')).answerAsk(id, true, options));

  withHolderOptions(program.command('deny'))
    .description('deny an ask')
    .argument('<id>')
    .addOption(yesOption().hideHelp())
    .action(async (id: string, options: Options) => (await import('./asks.ts')).answerAsk(id, false, options));
}

function registerFolder(folder: Command): void {
  withHolderOptions(folder.command('export'))
    .description('write your agents, skills, state, runs and sessions to a tar file')
    .argument('<file>')
    .option('--force', 'replace the file')
    .action(async (file: string, options: Options) => (await import('./folder.ts')).exportFolder(file, options));

  withHolderOptions(folder.command('import'))
    .description('add an exported folder to yours')
    .argument('<file>')
    .option('--replace', 'replace your agents and skills of the same name')
    .addOption(yesOption())
    .action(async (file: string, options: Options) => (await import('./folder.ts')).importFolder(file, options));

  withHolderOptions(folder.command('destroy'))
    .description('delete your folder for good')
    .addOption(yesOption())
    .action(async (options: Options) => (await import('./withdraw.ts')).destroyFolder(options));
}

export function registerAgent(agent: Command): void {
  const files = () => import('./agent-files.ts');
  const runs = () => import('./runs.ts');

  withHolderOptions(agent.command('list'))
    .description('list your agents')
    .action(async (options: Options) => (await runs()).listAgents(options));

  withHolderOptions(agent.command('push'))
    .description('sign an agent folder and store it as a private agent')
    .argument('<folder>')
    .option('--name <name>', "the agent's name (default: the folder's)")
    .addOption(yesOption())
    .action(async (folder: string, options: Options) => (await files()).pushAgent(folder, options));

  withHolderOptions(agent.command('pull'))
    .description("copy an agent's definition, state and runs to a folder")
    .argument('<name>')
    .argument('[folder]', "(default: the agent's name)")
    .option('--force', 'replace files of the same name')
    .action(async (name: string, folder: string | undefined, options: Options) =>
      (await files()).pullAgent(name, folder, options),
    );

  withHolderOptions(agent.command('rm'))
    .description('remove an agent, keeping what its runs wrote')
    .argument('<name>')
    .addOption(yesOption())
    .action(async (name: string, options: Options) => (await files()).removeAgent(name, options));

  withHolderOptions(agent.command('runs'))
    .description("list an agent's runs, newest first")
    .argument('<name>')
    .action(async (name: string, options: Options) => (await runs()).listRuns(name, options));

  withHolderOptions(agent.command('logs'))
    .description('print what happened in a run')
    .argument('<name>')
    .argument('[run]', '(default: the newest)')
    .option('-f, --follow', 'stay until the run ends')
    .action(async (name: string, run: string | undefined, options: Options) =>
      (await runs()).showLogs(name, run, options),
    );
}

function digest(text: string): string {
  if (/^[0-9a-f]{64}$/.test(text)) return text;
  throw new InvalidArgumentError('An identity is 64 hex digits, as "holdfast measure" prints it.');
}

function port(text: string): number {
  if (wholeNumber(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is at most 65535.');
}

function place(text: string): Place {
  const [, namespace, harness] = /^([a-z0-9-]+)\/([a-z0-9-]+)$/.exec(text) ?? [];
  if (namespace && harness) return { namespace, harness };
  throw new InvalidArgumentError('Write it as NAMESPACE/HARNESS.');
}
