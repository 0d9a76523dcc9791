import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { parse } from 'yaml';
import { Daemon } from '../../e2e/cluster/daemon.ts';
import { freePort } from '../../e2e/cluster/loopback.ts';
import { prometheusProgram } from './prometheus.fixture.ts';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { canScriptPods, chart, startRig, until, type Rig, type Running, type Space } from '../testing/rig.fixture.ts';

const alerts = parse(await readFile(`${chart}/files/alerts.yaml`, 'utf8')).groups[0].rules;
const dashboard = JSON.parse(await readFile(`${chart}/files/dashboard.json`, 'utf8'));
const queries: string[] = [...alerts, ...dashboard.panels.flatMap(({ targets }: any) => targets ?? [])].map(
  ({ expr }) => expr.replaceAll('$__rate_interval', '1m').replaceAll('$namespace', '.*'),
);
const namesIn = (text: string) => [
  ...new Set(text.match(/\b(holdfast|controller_runtime|workqueue|rest_client|leader_election)_\w+/g)),
];
const familyOf = (name: string) => name.replace(/_(bucket|sum|count)$/, '');

(canScriptPods ? describe : describe.skip)('metrics (needs Linux)', () => {
  let rig: Rig;
  let operator: Running;
  let team: Space;

  async function grow(from: number, to: number) {
    const numbers = Array.from({ length: to - from }, (_, index) => from + index);
    await pLimit(16).map(numbers, (number) => team.agent(`agent-${number}`, 'alice', { trigger: { every: '1d' } }));
    await waitFor(
      'every agent',
      async () => (await operator.metric(/^holdfast_objects.*"Agent",health="ready"/)) === to,
    );
  }

  beforeAll(async () => {
    rig = await startRig();
    operator = await rig.operator('--lease-seconds=60');
    team = await rig.space('team');
    await team.harness();
    await team.reaches('harnesses', 'main', 'Ready');
    await team.holder('alice');
    await grow(0, 10);
  }, 240_000);
  afterAll(() => rig.stop());

  test('a real Prometheus scrapes the operator and accepts every query of the alerts and the dashboard', async () => {
    const dir = await mkdtemp(`${tmpdir()}/holdfast-prometheus-`);
    const job = {
      job_name: 'holdfast',
      scrape_interval: '2s',
      static_configs: [{ targets: [`127.0.0.1:${operator.port}`] }],
    };
    await writeFile(`${dir}/config.json`, JSON.stringify({ scrape_configs: [job] }));
    const address = `127.0.0.1:${await freePort()}`;
    const program = await prometheusProgram('prometheus');
    const command = [
      program,
      `--config.file=${dir}/config.json`,
      `--storage.tsdb.path=${dir}/data`,
      `--web.listen-address=${address}`,
    ];
    const prometheus = new Daemon({ name: 'prometheus', command }, dir);
    const ask = async (query: string) =>
      (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    try {
      await until(
        'a scrape',
        async () => (await ask('sum(holdfast_dispatches_total{result="Admitted"}) == 10')).data.result.length,
      );
      for (const query of queries) expect([query, (await ask(query)).status]).toEqual([query, 'success']);
    } finally {
      await prometheus.stop();
      await rm(dir, { recursive: true });
    }
  });

  test('the series are few, and the same at 1,000 agents as at 10', async () => {
    // Status codes and kinds of garbage collection appear when they first occur, whatever the size of the fleet.
    const series = async () =>
      (await operator.get('/metrics'))
        .split('\n')
        .filter((line) => /^(?!#|$|nodejs_gc|rest_client)/.test(line))
        .map((line) => line.replace(/ \S+$/, ''))
        .sort();
    const atTen = await series();
    await grow(10, 1000);
    expect(await series()).toEqual(atTen);
    expect(atTen.length).toBeLessThan(500);
  }, 240_000);

  test('promtool passes them, and the docs, alerts and dashboard name only metrics that exist', async () => {
    await operator.kill('SIGTERM');
    operator = await rig.operator('--object-metrics', '--lease-seconds=60');
    const relay = await rig.start('relay', `--port=${await freePort()}`);
    await relay.ready();
    await until('the leader', () => operator.metric(/^holdfast_agent_run_cap/));
    const [own, relayed] = await Promise.all([operator.get('/metrics'), relay.get('/metrics')]);
    await execa(await prometheusProgram('promtool'), ['check', 'metrics'], { input: own });

    const exported = [...new Set(namesIn((own + relayed).match(/^# TYPE .*/gm)!.join('\n')))].sort();
    expect(exported).toEqual(expect.arrayContaining(namesIn(queries.join('\n')).map(familyOf)));
    expect(namesIn(await readFile(`${chart}/../../docs/metrics.md`, 'utf8')).sort()).toEqual(exported);
  });

  test('the series of an object go when it does', async () => {
    expect(await operator.get('/metrics')).toMatch(
      /agent="agent-7"[^]*harness="main"|harness="main"[^]*agent="agent-7"/,
    );
    await Promise.all([team.remove('agents', 'agent-7'), team.remove('harnesses', 'main')]);
    await until('the series to go', async () => !/agent="agent-7"|harness="main"/.test(await operator.get('/metrics')));
  });
});
