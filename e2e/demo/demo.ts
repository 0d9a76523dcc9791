import { readdir, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { visible } from '../../cli/visible-text.ts';
import { checkout } from '../cluster/paths.ts';
import { step } from '../cluster/progress.ts';
import { summary } from '../support/host-view.ts';
import type { Person } from '../support/person.ts';
import { Site } from '../support/site.ts';
import { applyRealModel, realModelFrom, type RealModel } from './real-model.ts';

const namespace = 'holdfast-demo';
const agent = 'inbox-triage';
const realRunTimeoutMs = 16 * 60_000;

async function install(site: Site, model: RealModel | undefined): Promise<Person> {
  await step(
    `Installing the chart, the mail server and ${model ? `a front for ${model.name}` : 'a scripted model'}`,
    () =>
      Promise.all([
        site.installChart(),
        site.applyFront('mail'),
        model ? applyRealModel(site, model) : site.applyFront('model'),
      ]),
  );
  return step('Signing and applying examples/', async () => {
    await site.applyHarness(model && { 'spec.runtime.model.name': model.name });
    const alice = await site.addHolder('alice');
    await site.applyAgent(alice, agent);
    await site.waitUntilReady();
    return alice;
  });
}

async function printReports(alice: Person): Promise<void> {
  const runs = join(await alice.pull(agent), 'runs');
  const reports = (await readdir(runs)).filter((name) => name.endsWith('.md'));
  if (reports.length === 0) throw new Error(`The run wrote no report. See why with: holdfast agent logs ${agent}`);
  for (const name of reports) {
    console.log(`\nruns/${name}, from Alice's sealed folder:\n`);
    console.log(visible(await readFile(join(runs, name), 'utf8')));
  }
}

function nextCommands(alice: Person): string {
  const inCheckout = (path: string) => `"$PWD/${relative(checkout, path)}"`;
  return `The cluster is still up. Its platform is simulated, which protects nothing from the host. Try:

  export KUBECONFIG="$PWD/.holdfast/kubeconfig" PATH="$PWD/bin:$PWD/.holdfast/bin:$PATH"
  export HOLDFAST_WALLET=${inCheckout(alice.wallet)}

  holdfast status                          # what the platform team sees
  holdfast agent logs ${agent}         # the run's transcript, which only Alice can read
  holdfast agent run ${agent} --wait   # run it again
  holdfast open                            # chat, in a browser
  kubectl edit agent ${agent}          # the edit will not run, since Alice has not signed it
  make down                                # remove the cluster`;
}

/** Starts afresh each time: an earlier demo's namespace, folder and wallets go. */
export async function runDemo(env: NodeJS.ProcessEnv): Promise<void> {
  const model = realModelFrom(env);
  const site = await Site.create(namespace);
  try {
    await site.cluster.kubectl.run('config', 'set-context', '--current', '--namespace', namespace);
    const alice = await install(site, model);
    console.log(await step('Consenting as Alice', () => site.consent(alice)));
    const run = await step(`Waiting for ${agent} to run`, () => site.waitForRun(agent, 1, model && realRunTimeoutMs));
    console.log(`\n$ kubectl get harness,holders,agents\n${await site.kubectl.run('get', 'harness,holders,agents')}`);
    if (run.outcome !== 'Succeeded') throw new Error(`The run ended as ${run.outcome} (${run.reason}).`);
    await printReports(alice);
    console.log(nextCommands(alice));
  } catch (error) {
    console.error(await summary(site));
    throw error;
  }
}
