import { Option, type Command } from 'commander';
import { repeated, time } from '../options.ts';
import { outputOption } from '../output.ts';
import type { MeasureOptions } from './measure.ts';
import type { VerifyOptions } from './verify.ts';

export function register(program: Command): void {
  program
    .command('measure')
    .description("compute a Harness's identity, offline")
    .argument('<manifest>', 'a file that holds the Harness, or - for standard input')
    .option('--name <name>', "the Harness's metadata.name, if the file holds several")
    .addOption(outputOption())
    .action(async (file: string, options: MeasureOptions) =>
      (await import('./measure.ts')).measureHarness(file, options),
    );

  program
    .command('evidence')
    .description('check hardware evidence')
    .command('verify')
    .description('check an SEV-SNP report or a TDX quote, offline')
    .addOption(new Option('--platform <platform>', 'the hardware').choices(['snp', 'tdx']).makeOptionMandatory())
    .requiredOption('--report <file>', 'the raw report or quote')
    .option(
      '--cert <file>',
      'snp: the VCEK or VLEK, its issuer and the ARK; PEM, DER or bundles (repeatable)',
      repeated(String),
    )
    .option('--crl <file>', "snp: AMD's revocation list, PEM or DER")
    .option('--collateral <file>', "tdx: Intel's collateral, in dcap-qvl's JSON")
    .option('--at <time>', 'judge as of this RFC 3339 time (default: now)', time)
    .addOption(outputOption())
    .action(async (options: VerifyOptions) => (await import('./verify.ts')).verifyEvidenceFiles(options));
}
