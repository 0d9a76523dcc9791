import { InvalidArgumentError, Option } from 'commander';
import { commaList, integerUpTo, processCommand, type ProcessOptions } from './process.ts';

export interface OperatorOptions extends ProcessOptions {
  namespace?: string;
  allowedRuntimeClasses: string[];
  allowSimulated: boolean;
  leaseName: string;
  leaseSeconds: number;
  objectMetrics: boolean;
  ledgerFile?: string;
  ledgerOtlpUrl?: string;
  ledgerOtlpHeaders: Record<string, string>;
  askWebhook?: string;
  amdUrl?: string;
  intelUrl?: string;
  collateralDir?: string;
}

function httpUrl(text: string): string {
  if (!/^https?:$/.test(URL.parse(text)?.protocol ?? '')) throw new InvalidArgumentError('Give an http or https URL.');
  return text;
}

/** In the form of OTEL_EXPORTER_OTLP_HEADERS. */
function headers(text: string): Record<string, string> {
  return Object.fromEntries(
    commaList(text).map((pair) => {
      const [, name, value = ''] = /^\s*([\w-]+)\s*=(.*)$/s.exec(pair) ?? [];
      if (!name) throw new InvalidArgumentError('Give name=value pairs, separated by commas.');
      return [name, decodeURIComponent(value.trim())];
    }),
  );
}

export function parseOperatorOptions(argv: string[]): OperatorOptions {
  return processCommand('operator')
    .description('Run the operator.')
    .option('-n, --namespace <name>', "keeps the lease and the operator's key; default: the context's")
    .option(
      '--allowed-runtime-classes <list>',
      'comma-separated; harness pods are privileged, so list only VM runtimes',
      commaList,
      [],
    )
    .option('--allow-simulated', 'accept the simulated platform, which protects nothing from the host', false)
    .option('--lease-name <name>', 'the Lease that elects the leader', 'holdfast-operator')
    .option('--lease-seconds <n>', 'how long a dead leader keeps the lease', integerUpTo(600, 2), 15)
    .option('--object-metrics', 'export gauges for each Holder and Agent', false)
    .option('--ledger-file <path>', 'append ledger entries as JSON lines; - is standard output')
    .option('--ledger-otlp-url <url>', 'post ledger entries to an OTLP/HTTP logs endpoint', httpUrl)
    .addOption(
      new Option('--ledger-otlp-headers <pairs>', 'name=value,…')
        .env('HOLDFAST_LEDGER_OTLP_HEADERS')
        .argParser(headers)
        .default({}),
    )
    .addOption(
      new Option('--ask-webhook <url>', 'post a notice when a holder has a new ask')
        .env('HOLDFAST_ASK_WEBHOOK')
        .argParser(httpUrl),
    )
    .option('--amd-url <url>', "AMD's key distribution service, or a cache of it", httpUrl)
    .option('--intel-url <url>', "Intel's provisioning certification service, or a cache of it", httpUrl)
    .option('--collateral-dir <path>', 'read vendor collateral from files, and fetch none')
    .parse(argv, { from: 'user' })
    .opts<OperatorOptions>();
}
