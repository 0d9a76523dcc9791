import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { expect, test } from '@jest/globals';
import { execa } from 'execa';
import { parse } from 'yaml';
import { prometheusProgram } from './prometheus.fixture.ts';

const file = `${import.meta.dirname}/../../charts/holdfast/files/alerts.yaml`;
const rules: any[] = parse(await readFile(file, 'utf8')).groups[0].rules;
const at = 'namespace="team",harness="main"';
const pod = `${at},pod="main-0"`;

/** Each series with its values when all is well, and when the alert must fire. `a+b` grows by b each minute. */
const cases: Record<string, Record<string, [well: string, unwell?: string]>> = {
  HoldfastNoLeader: {
    'leader_election_master_status{name="holdfast-operator"}': ['1', '0'],
    'leader_election_master_status{name="other"}': ['1'],
  },
  HoldfastWatchStale: { 'holdfast_watch_age_seconds{resource="agents"}': ['60', '0+60'] },
  HoldfastReconcileErrors: {
    'controller_runtime_reconcile_errors_total{job="holdfast",controller="agent"}': ['3', '0+1'],
    'controller_runtime_reconcile_errors_total{job="other",controller="certificate"}': ['0+1'],
    'holdfast_watch_age_seconds{job="holdfast"}': ['1'],
  },
  HoldfastObjectsStalled: {
    'holdfast_objects{kind="Agent",health="stalled"}': ['0', '1'],
    'holdfast_objects{kind="Agent",health="ready"}': ['9'],
  },
  HoldfastPodsDown: {
    [`holdfast_harness_replicas{${at}}`]: ['2'],
    [`holdfast_harness_serving_pods{${at}}`]: ['2', '1'],
  },
  HoldfastUpgradeBlocked: { [`holdfast_harness_upgrade_blocked{${at}}`]: ['0', '1'] },
  HoldfastHarnessNearlyFull: {
    [`holdfast_harness_holders{${at}}`]: ['360', '361'],
    [`holdfast_harness_seats{${at}}`]: ['400'],
  },
  HoldfastTriggersLate: {
    'holdfast_trigger_lateness_seconds_bucket{le="5"}': ['0+95', '0+80'],
    'holdfast_trigger_lateness_seconds_bucket{le="30"}': ['0+100'],
    'holdfast_trigger_lateness_seconds_bucket{le="+Inf"}': ['0+100'],
  },
  HoldfastRunsFailing: {
    [`holdfast_runs_total{${pod},outcome="Lost"}`]: ['0+1', '0+5'],
    [`holdfast_runs_total{${pod},outcome="Succeeded"}`]: ['0+9'],
  },
  HoldfastRunsQueued: { [`holdfast_queued_runs{${pod}}`]: ['0', '4'] },
  HoldfastPeerDown: {
    [`holdfast_peer_reachable{${pod},peer="model"}`]: ['1', '0'],
    [`holdfast_peer_reachable{${pod},peer="unused"}`]: ['0'],
    [`holdfast_peer_attestation{${pod},peer="unused",verdict="NotAttempted"}`]: ['1'],
  },
  HoldfastPaymentRequired: { [`holdfast_agents_payment_paused{${pod}}`]: ['0', '2'] },
  HoldfastHoldersLockedOut: {
    [`holdfast_holders{${pod},phase="RolledBack"}`]: ['0', '1'],
    [`holdfast_holders{${pod},phase="AwaitingConsent"}`]: ['5'],
  },
  HoldfastConsentsUncopied: {
    [`holdfast_consents_uncopied{${pod}}`]: ['3'],
    [`holdfast_harness_replicas{${at}}`]: ['1', '2'],
  },
  HoldfastConsentsExpiring: { [`holdfast_consents_expiring{${pod}}`]: ['0', '1'] },
  HoldfastCollateralExpiring: { [`holdfast_collateral_expiry_timestamp_seconds{${pod}}`]: ['864000', '86400'] },
  HoldfastLedgerLagging: {
    [`holdfast_ledger_lag_entries{${pod}}`]: ['7'],
    holdfast_ledger_shipped_entries_total: ['0+5', '40'],
    'workqueue_depth{name="ledger"}': ['0'],
  },
  HoldfastVolumeFilling: {
    [`holdfast_disk_used_bytes{${pod}}`]: ['80', '90'],
    [`holdfast_disk_size_bytes{${pod}}`]: ['100'],
  },
};

test('promtool finds each alert quiet when all is well, and firing once when it is not', async () => {
  expect(Object.keys(cases)).toEqual(rules.map(({ alert }) => alert));
  const tests = Object.entries(cases).flatMap(([alert, series]) =>
    [0, 1].map((firing) => ({
      name: `${alert} ${firing ? 'fires' : 'is quiet'}`,
      interval: '1m',
      input_series: Object.entries(series).map(([series, values]) => ({
        series,
        values: `${values[firing] ?? values[0]}x90`,
      })),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}",alertstate="firing"})`,
          eval_time: '80m',
          exp_samples: firing ? [{ labels: '{}', value: 1 }] : [],
        },
      ],
    })),
  );
  const dir = await mkdtemp(`${tmpdir()}/holdfast-alerts-`);
  try {
    await writeFile(`${dir}/tests.json`, JSON.stringify({ rule_files: [file], tests }));
    await execa(await prometheusProgram('promtool'), ['check', 'rules', '--lint-fatal', file]);
    await execa(await prometheusProgram('promtool'), ['test', 'rules', `${dir}/tests.json`]);
  } finally {
    await rm(dir, { recursive: true });
  }
}, 180_000);

test('each alert links to a runbook that exists', async () => {
  for (const { alert, annotations } of rules) {
    const [page, anchor] = annotations.runbook_url.split('#');
    expect(anchor).toBe(alert.toLowerCase());
    expect(await readFile(`${import.meta.dirname}/../../${page}`, 'utf8')).toContain(`\n### ${alert}\n`);
  }
});
