import { table } from '../../cli/output.ts';
import { runsIn } from './checks.ts';
import type { Evidence } from './evidence.ts';
import { trendsOf } from './usage.ts';

function tally(values: string[]): string {
  const groups = [...Map.groupBy(values, (value) => value)].sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([value, { length }]) => `${length} ${value}`).join(', ');
}

function faultTable({ faults }: Evidence): string {
  const rows = [...Map.groupBy(faults, ({ name }) => name)].sort().map(([name, all]) => {
    const seconds = all.map(({ startedAt, endedAt = NaN }) => Math.round((endedAt - startedAt) / 1000));
    const seen = tally(all.map(({ seen = 'incident' }) => seen));
    return [name, all.length, `${Math.min(...seconds)}-${Math.max(...seconds)} s`, seen];
  });
  return table([['FAULT', 'TIMES', 'OVER IN', 'SEEN'], ...rows]);
}

function usageTable(evidence: Evidence): string {
  const mebibytes = (bytes: number) => Math.round(bytes / 2 ** 20);
  const rows = trendsOf(evidence).map(({ pod, before, after }) => [
    pod,
    `${mebibytes(before.memoryBytes)} > ${mebibytes(after.memoryBytes)}`,
    `${before.descriptors} > ${after.descriptors}`,
    `${before.mounts} > ${after.mounts}`,
  ]);
  return table([['SECOND THIRD > LAST', 'MEMORY (MiB)', 'DESCRIPTORS', 'MOUNTS'], ...rows]);
}

export function reportOf(evidence: Evidence): string {
  const { holders, modelRequests, toolCalls, mails, idleMounts } = evidence;
  const entries = holders.flatMap(({ ledger }) => ledger);
  const ends = runsIn(entries).filter(({ phase }) => phase !== 'Started');
  const timers = holders.flatMap(({ agents }) => agents.filter(({ name }) => name === 'timer'));
  const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
  const written = new Set(
    modelRequests.filter(({ wrote }) => wrote).map(({ agent, run }) => (agent.startsWith('chat') ? agent : run)),
  );
  const work = [
    ['Runs', `${ends.length}: ${tally(ends.map(({ phase, reason }) => (reason ? `${phase} (${reason})` : phase)))}`],
    ['Timer slots run', sum(timers.map(({ admittedSlots }) => admittedSlots))],
    ['Timer slots skipped', sum(timers.map(({ skippedSlots }) => skippedSlots))],
    ['Changes', mails.length * holders.length],
    ['Chat turns', [...written].filter((name) => name.startsWith('chat')).length],
    ['Acknowledged writes', written.size + sum(holders.map(({ promised }) => Object.keys(promised.uploads).length))],
    ['Ledger entries', entries.length],
    ['Model requests', modelRequests.length],
    ['Tool calls', toolCalls.length],
    ...Object.entries(idleMounts).map(([pod, { before, after }]) => [`Idle mounts of ${pod}`, `${before} > ${after}`]),
  ];
  return [faultTable(evidence), table(work), usageTable(evidence)].join('\n\n');
}
