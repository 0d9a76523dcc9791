import pLimit from 'p-limit';
import { annotations } from '../../crds/annotations.ts';
import { reportResults, type Action, type ControlOptions, type ControlResult } from '../agent-actions.ts';
import { messageOf, Refusal, UsageError } from '../failure.ts';
import { Cluster } from '../kube/cluster.ts';
import { pathOf, type StoredAgent } from '../kube/resources.ts';
import { NotYet, poll } from '../poll.ts';

type Request = Exclude<Action, 'retry'>;

const CONCURRENCY = 16;

/** Only annotations are written, so GitOps neither sees drift nor undoes the request. */
export async function controlAsCluster(request: Request, names: string[], options: ControlOptions): Promise<void> {
  if (names.length === 0 && !options.all && !options.selector && !options.holder) {
    throw new UsageError('Name an Agent, or select some with -l, --holder or --all.');
  }
  const cluster = await Cluster.connect(options);
  const limit = pLimit(CONCURRENCY);
  const found =
    names.length > 0
      ? await limit.map(names, (name) => cluster.get<StoredAgent>(pathOf(cluster, 'agents', name)))
      : await cluster.list<StoredAgent>(pathOf(cluster, 'agents'), options.selector);
  const agents = found.filter(({ spec }) => (options.holder ?? spec.holder) === spec.holder);
  if (agents.length === 0) throw new Refusal(`No Agent in namespace ${cluster.namespace} matches.`);

  const token = new Date().toISOString();
  const settle = (name: string, work: Promise<Omit<ControlResult, 'name'>>) =>
    work.then(
      (result) => ({ name, ...result }),
      (error: unknown) => ({ name, ok: false, message: messageOf(error) }),
    );
  const sent = await limit.map(agents, async (agent) => ({
    agent,
    result: await settle(agent.metadata.name, send(cluster, request, agent, token)),
  }));
  const results = await limit.map(sent, async ({ agent, result }) =>
    result.ok && request === 'run' && options.wait ? settle(result.name, endOfRun(cluster, agent, token)) : result,
  );
  reportResults(options, results);
}

async function send(cluster: Cluster, request: Request, { metadata, spec, status }: StoredAgent, token: string) {
  const annotate = (name: string, value: string | null) =>
    cluster.annotate(pathOf(cluster, 'agents', metadata.name), { [name]: value }, metadata.uid);
  switch (request) {
    case 'run':
      if (!spec.runOnRequest) throw new Refusal('only its holder may run it: its definition does not set runOnRequest');
      await annotate(annotations.runRequestedAt, token);
      return { ok: true, message: `run requested${status?.state ? ` (it is ${status.state})` : ''}` };
    case 'cancel':
      await annotate(annotations.cancelRequestedAt, token);
      return { ok: true, message: 'cancel requested' };
    case 'pause':
      await annotate(annotations.paused, 'true');
      return { ok: true, message: 'paused by the cluster' };
    case 'resume':
      await annotate(annotations.paused, null);
      if (spec.paused) throw new Refusal('still paused: its spec says paused: true');
      return { ok: true, message: "the cluster's pause is lifted" };
  }
}

async function endOfRun(cluster: Cluster, { metadata, status: before }: StoredAgent, token: string) {
  const earlier = new Set([before?.activeRun, ...(before?.lastRuns ?? [])].map((run) => run?.id));
  return poll(Infinity, async () => {
    const { status } = await cluster.get<StoredAgent>(pathOf(cluster, 'agents', metadata.name));
    const run = status?.lastRuns?.find(({ id, cause }) => cause === 'request' && !earlier.has(id));
    if (run)
      return {
        ok: run.outcome === 'Succeeded',
        run: run.id,
        outcome: run.outcome,
        message: `run ${run.id} ${run.outcome}`,
      };
    const state = status?.state ?? 'not seen by the operator';
    if (status?.lastHandledRunRequest === token && state === 'Paused')
      throw new Refusal('the request waits: it is paused');
    if (
      status?.lastHandledRunRequest === token &&
      !status.activeRun &&
      status.acceptedDigest !== status.desiredDigest
    ) {
      throw new Refusal('the definition in its spec is not the one in force, which may allow no request');
    }
    throw new NotYet(`${metadata.name} is ${state}`);
  });
}
