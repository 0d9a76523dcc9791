import { burstAdmission, burstDrain } from './holdfast/bursts.ts';
import { footprint, idleWrites, sleepingHolders, tenThousandAgents, thousandAgents } from './holdfast/density.ts';
import { holderCommands, largeFolder } from './holdfast/holder-commands.ts';
import { coldStart, warmStart, workerMemory } from './holdfast/starts.ts';
import { failover, restart } from './holdfast/takeover.ts';
import { offlineCommandNames, offlineCommands } from './offline/commands.ts';
import { journal } from './offline/journal.ts';
import { largeLedger } from './offline/ledger.ts';
import { defaultCronJobs, tunedCronJobs } from './peers/cron-jobs.ts';
import { stockDrain, stockMemory, stockStart } from './peers/stock-dsh.ts';
import { proxies } from './proxy/proxy.ts';
import { from, type Row, type Trial } from './trial.ts';

const small = { footprint: footprint(thousandAgents, '1,000'), restart: restart(thousandAgents, '1,000') };
const large = { footprint: footprint(tenThousandAgents, '10,000'), restart: restart(tenThousandAgents, '10,000') };
const [day, year] = [journal(1), journal(365)];

/**
 * In the order in which they run: with no installation, on the busy one, and on the dense one. Peers go first, so that
 * no worker of ours is still stopping. Trials in one list run together, which can only count against us.
 */
export const schedule: (Trial | Trial[])[] = [
  ...[offlineCommands, day, year, tunedCronJobs],
  ...[stockStart, stockMemory, stockDrain],
  ...[workerMemory, coldStart, warmStart, holderCommands, proxies, burstDrain, largeFolder, burstAdmission],
  ...[small.footprint, small.restart, defaultCronJobs, sleepingHolders, large.footprint],
  [idleWrites, largeLedger],
  ...[large.restart, failover],
];

/** None has an aim, and together they take minutes. */
const onRequest = new Set<Trial>([day, year, largeFolder, largeLedger, small.restart, large.restart, failover]);

/** With no name, all but the slow rows that have no aim. */
export function rowsNamed(names: string[]): Row[] {
  if (names.length === 0) return rows.filter(({ ours }) => !onRequest.has(ours.trial));
  return rows.filter(({ name }) => names.includes('all') || names.includes(name));
}

// prettier-ignore
export const rows: Row[] = [
  { name: 'burst-p99', unit: 'ms', ours: from(burstAdmission, 'p99'), peer: from(tunedCronJobs, 'p99'), aim: { atMost: 0.1 } },
  { name: 'burst-p99-defaults', unit: 'ms', ours: from(burstAdmission, 'p99'), peer: from(defaultCronJobs, 'p99') },
  { name: 'burst-drain', unit: 's', ours: from(burstDrain, 'seconds'), peer: from(stockDrain, 'seconds'), aim: { atMost: 0.33 } },
  { name: 'cold-start', unit: 'ms', ours: from(coldStart, 'ms'), peer: from(stockStart, 'ms'), aim: { atMost: 0.33 } },
  { name: 'warm-start', unit: 'ms', ours: from(warmStart, 'ms'), peer: from(stockStart, 'ms'), aim: { atMost: 0.05 } },
  { name: 'worker-memory', unit: 'MB', ours: from(workerMemory, 'mb'), peer: from(stockMemory, 'mb'), aim: { atMost: 0.5 } },
  { name: 'proxy-added-latency', unit: 'ms', ours: from(proxies, 'oursAddedMs'), peer: from(proxies, 'caddyAddedMs'), aim: { atMost: 0.5 } },
  { name: 'proxy-added-latency-nginx', unit: 'ms', ours: from(proxies, 'oursAddedMs'), peer: from(proxies, 'nginxAddedMs') },
  { name: 'proxy-throughput', unit: 'req/s', ours: from(proxies, 'oursPerSecond'), peer: from(proxies, 'caddyPerSecond'), aim: { atLeast: 1 } },
  { name: 'proxy-throughput-nginx', unit: 'req/s', ours: from(proxies, 'oursPerSecond'), peer: from(proxies, 'nginxPerSecond') },
  { name: 'operator-memory', unit: 'MB', ours: from(large.footprint, 'mb'), aim: { atMost: 250 } },
  { name: 'idle-writes', unit: 'writes', ours: from(idleWrites, 'writes'), aim: { atMost: 0 } },
  { name: 'sleeping-holder-memory', unit: 'KB', ours: from(sleepingHolders, 'kb'), aim: { atMost: 200 } },

  { name: 'operator-memory-1k', unit: 'MB', ours: from(small.footprint, 'mb') },
  { name: 'operator-memory-peak', unit: 'MB', ours: from(large.footprint, 'peakMb') },
  { name: 'operator-restart-1k', unit: 's', ours: from(small.restart, 'seconds') },
  { name: 'operator-restart', unit: 's', ours: from(large.restart, 'seconds') },
  { name: 'operator-failover', unit: 's', ours: from(failover, 'seconds') },
  { name: 'status-1k', unit: 'ms', ours: from(small.footprint, 'statusMs') },
  { name: 'status', unit: 'ms', ours: from(large.footprint, 'statusMs') },
  ...Object.entries({ day, year }).flatMap(([span, trial]) => [
    { name: `journal-open-${span}`, unit: 'ms', ours: from(trial, 'openMs') },
    { name: `journal-commit-${span}`, unit: 'ms', ours: from(trial, 'commitMs') },
    { name: `journal-size-${span}`, unit: 'KB', ours: from(trial, 'kb') },
  ]),

  ...offlineCommandNames.map((name) => ({ name: `cli-${name}`, unit: 'ms', ours: from(offlineCommands, name), aim: { atMost: 150 } })),
  { name: 'consent', unit: 'ms', ours: from(holderCommands, 'consentMs') },
  { name: 'agent-list', unit: 'ms', ours: from(holderCommands, 'listMs') },
  { name: 'open-chat', unit: 'ms', ours: from(holderCommands, 'chatMs') },
  { name: 'agent-pull', unit: 's', ours: from(largeFolder, 'pullSeconds') },
  { name: 'holder-move', unit: 's', ours: from(largeFolder, 'moveSeconds') },
  { name: 'ledger-verify', unit: 's', ours: from(largeLedger, 'verifySeconds') },
  { name: 'ledger-read', unit: 's', ours: from(largeLedger, 'readSeconds') },
];
