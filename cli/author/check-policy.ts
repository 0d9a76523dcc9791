import { judge, policySchema } from '../../crds/policy.ts';
import { policyWarnings } from '../../crds/policy-warnings.ts';
import { readYaml } from '../../crds/yaml-text.ts';
import { UsageError, messageOf } from '../failure.ts';
import { type OutputOptions, emit, warn } from '../output.ts';
import { readTextFile } from './text-file.ts';

export interface PolicyOptions extends OutputOptions {
  tool: string;
  args: string;
  unattended?: boolean;
}

function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new UsageError(`--args must be JSON, such as '{"to": "bob@example.com"}': ${messageOf(error)}`);
  }
}

/** Exits 0 whatever the verdict: the check itself succeeded. */
export async function checkPolicy(file: string, options: PolicyOptions): Promise<void> {
  const call = { tool: options.tool, args: parseArguments(options.args), unattended: options.unattended ?? false };
  const policy = readYaml(await readTextFile(file), file).parse(policySchema);
  if (policy.rules.length === 0 && policy.default === 'allow') warn(`${file} has no rules, and allows every call.`);
  for (const warning of policyWarnings(policy)) warn(warning);
  const { verdict, rule } = judge([{ authority: 'agent', policy }], call);
  emit(options, { verdict, rule }, `${verdict} (${rule === null ? 'the default' : `rule ${rule}`})`);
}
