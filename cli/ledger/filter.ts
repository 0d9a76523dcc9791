import { parseDuration } from '../../crds/duration.ts';
import { compileGlob } from '../../crds/glob.ts';
import type { LedgerEntry } from '../../gateway/api/ledger.ts';
import { UsageError } from '../failure.ts';
import { parseTime } from '../time-text.ts';

export interface FilterOptions {
  kind?: string;
  agent?: string;
  run?: string;
  tool?: string;
  verdict?: string;
  since?: string;
  until?: string;
}

function timeOf(option: string, text: string, now: number): number {
  const time = parseTime(text) ?? parseTime(`${text}T00:00:00Z`);
  if (time !== undefined) return time;
  try {
    return now - parseDuration(text);
  } catch {
    throw new UsageError(`${option} takes an age such as 2h or 7d, or a time such as 2027-01-31T09:00:00Z.`);
  }
}

export function filterOf(options: FilterOptions, now: number): (entry: LedgerEntry) => boolean {
  const since = options.since === undefined ? -Infinity : timeOf('--since', options.since, now);
  const until = options.until === undefined ? Infinity : timeOf('--until', options.until, now);
  const exact = (['kind', 'agent', 'run', 'verdict'] as const).filter((field) => options[field] !== undefined);
  const isTool = options.tool === undefined ? undefined : compileGlob(options.tool);
  return (entry) => {
    const fields: FilterOptions = entry;
    if (entry.at < since || entry.at > until || exact.some((field) => fields[field] !== options[field])) return false;
    return !isTool || (fields.tool !== undefined && isTool(fields.tool));
  };
}
