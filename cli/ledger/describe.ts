import type { LedgerProblem } from '../../gateway/api/ledger-reader.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';

const SHOWN_ARGUMENT_CHARACTERS = 200;

function short(digest: string): string {
  return digest.slice(0, 12);
}

function words(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}

function describeDecision(entry: Extract<LedgerEntry, { kind: 'decision' }>): string {
  const args = JSON.stringify(entry.args ?? {});
  const by = entry.rule === null ? 'default' : `rule "${entry.rule}"`;
  return words(
    entry.allowed ? 'Allowed' : 'Refused',
    entry.tool,
    args.length > SHOWN_ARGUMENT_CHARACTERS ? `${args.slice(0, SHOWN_ARGUMENT_CHARACTERS)}…` : args,
    entry.agent === undefined ? 'in chat:' : `for ${entry.agent}:`,
    `${entry.verdict} by the ${entry.authority}'s ${by} (policy ${short(entry.policyDigest)})`,
    entry.ask && (entry.allowed ? `and approved in ask ${entry.ask}` : `and left ask ${entry.ask}`),
  );
}

/** One line, which may hold anything that a model or a tool wrote. Make it safe for where it is shown. */
export function describeEntry(entry: LedgerEntry): string {
  switch (entry.kind) {
    case 'decision':
      return describeDecision(entry);
    case 'run':
      return words(
        `Run ${entry.run} of ${entry.agent}: ${entry.phase}`,
        entry.reason && `(${entry.reason})`,
        entry.tokens !== undefined && `with ${entry.tokens} tokens`,
      );
    case 'consent':
      return words(
        entry.action === 'restoreAccepted' ? 'Restore accepted' : `Consent ${entry.action}`,
        entry.identity && `on runtime ${short(entry.identity)}`,
      );
    case 'definition':
      return words(
        entry.skill === undefined ? `Agent ${entry.agent}` : `Skill ${entry.skill}`,
        entry.action,
        entry.digest && `at ${short(entry.digest)}`,
        entry.signer && `signed by ${entry.signer}`,
        entry.reason && `(${entry.reason})`,
      );
    case 'peer':
      return words(`Peer ${entry.peer}: ${entry.verdict}`, entry.identity && `as ${short(entry.identity)}`);
    case 'ask':
      return words(`Ask ${entry.ask} ${entry.action}: ${entry.about}`, entry.tool, entry.agent && `for ${entry.agent}`);
    default:
      return 'An entry of a kind that this version does not know. See it with -o json.';
  }
}

export function describeProblem(problem: LedgerProblem): string {
  const where = 'source' in problem && `${problem.source}:${problem.line}:`;
  const entries =
    'from' in problem &&
    `${problem.holder}: ${problem.from === problem.to ? `entry ${problem.from}` : `entries ${problem.from} to ${problem.to}`}`;
  switch (problem.kind) {
    case 'malformed':
      return `${where} not a whole ledger entry.`;
    case 'newer':
      return `${where} written by a newer Holdfast. Upgrade to read it.`;
    case 'edited':
      return `${where} edited or forged.`;
    case 'missing':
      return `${entries} missing.${problem.from === 1 ? ` If older entries were discarded, add --after ${problem.to}.` : ''}`;
    case 'reordered':
      return `${entries} out of order.`;
    case 'forked':
      return `${entries} from a second history. A disk was rolled back, or copied.`;
    case 'undecryptable':
      return `${entries} signed, but not under the key sealed to you.`;
    case 'unendorsed':
      return `${problem.holder}: nothing in these lines shows that this holder owns the key that signed them.`;
    case 'headNotFound':
      return `The head at entry ${problem.seq} is not here: the newest entries were dropped, or not yet shipped.`;
  }
}
