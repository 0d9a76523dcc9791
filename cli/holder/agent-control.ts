import type { HolderAgent, Overview } from '../../gateway/api/holder.ts';
import type { EndedRun } from '../../gateway/api/state.ts';
import { reportResults, type Action, type ControlOptions, type ControlResult } from '../agent-actions.ts';
import { messageOf, Refusal, UsageError } from '../failure.ts';
import { quantity } from '../output.ts';
import type { Wallet } from '../wallet/wallet.ts';
import { agentView, findAgent } from './agent-view.ts';
import { outcomeOf } from './runs.ts';
import { requireConsented, Session } from './session.ts';

const pausers: Record<HolderAgent['pausedBy'][number], string> = {
  holder: 'you paused it',
  cluster: 'the cluster pauses it',
  clusterHolder: 'the cluster pauses all of your agents',
  ledger: 'your ledger waits to be shipped; tell the platform team',
  payment: 'the model asked for payment; "holdfast agent resume --all" lifts that',
};

export async function controlAsHolder(action: Action, names: string[], options: ControlOptions, wallet?: Wallet) {
  const liftsPayment = action === 'resume' && names.length === 0;
  if (names.length === 0 && !options.all && !liftsPayment) throw new UsageError('Name an agent, or pass --all.');

  await (
    await Session.open(options, wallet)
  ).run(async (session, overview) => {
    const named = await Promise.all(names.map((name) => findAgent(session, overview, name)));
    const results: ControlResult[] = [];
    if (liftsPayment) {
      await session.client.call('resume', {});
      const paused = overview.agents.filter(({ pausedBy }) => pausedBy.includes('payment'));
      if (!options.all)
        results.push(...paused.map(({ name }) => ({ name, ok: true, message: 'no longer waits for payment' })));
    }
    const agents = options.all ? overview.agents.filter(({ schedule }) => schedule) : named;
    const attempt = async (agent: HolderAgent): Promise<ControlResult> => {
      try {
        const { pausedBy } = agent;
        const current = liftsPayment ? { ...agent, pausedBy: pausedBy.filter((by) => by !== 'payment') } : agent;
        const result = await act(session, action, current);
        if (action !== 'run' || !options.wait) return result;
        const run = await endOfRequestedRun(session, agent, result.run);
        return {
          ...result,
          run: run.id,
          outcome: run.outcome,
          ok: run.outcome === 'Succeeded',
          message: `run ${run.id} ${outcomeOf(run)}`,
        };
      } catch (error) {
        return { name: agent.name, ok: false, message: messageOf(error) };
      }
    };
    reportResults(options, [...results, ...(await Promise.all(agents.map(attempt)))]);
  });
}

export async function act(
  { client }: Session,
  action: Action,
  { name, pausedBy, record }: HolderAgent,
): Promise<ControlResult> {
  const done = (message: string, run?: string) => ({ name, ok: true, message, run });
  switch (action) {
    case 'run': {
      const { run, blocked } = await client.call('run', { name });
      return done(run ? `started run ${run}` : `will run when it can (${blocked ?? 'Queued'})`, run);
    }
    case 'cancel': {
      const { run } = await client.call('cancel', { name });
      if (run) return done(`cancelled run ${run}`, run);
      return done(record.request ? 'withdrew the request that waited' : 'has no run to cancel');
    }
    case 'pause':
      await client.call('pause', { name });
      return done('paused');
    case 'resume': {
      await client.call('resume', { name });
      const others = pausedBy.filter((by) => by !== 'holder').map((by) => pausers[by]);
      return others.length > 0 ? { name, ok: false, message: `still paused: ${others.join('; ')}` } : done('resumed');
    }
    case 'retry':
      return done(`offered ${quantity((await client.call('retry', { name })).changes, 'set-aside change')} again`);
  }
}

async function endOfRequestedRun(session: Session, before: HolderAgent, id: string | undefined): Promise<EndedRun> {
  const earlier = new Set([before.activeRun, ...before.runs].map((run) => run?.id));
  const isOurs = (run: { id: string; slot: { kind: string } }) =>
    id ? run.id === id : run.slot.kind === 'request' && !earlier.has(run.id);
  for (let overview: Overview | undefined; ;) {
    overview = await session.overview(overview);
    requireConsented(overview);
    const agent = overview.agents.find(({ name }) => name === before.name);
    const ended = agent?.runs.find(isOurs);
    if (ended) return ended;
    if (agent?.activeRun) continue;
    if (!agent?.record.request) throw new Refusal('the request was withdrawn before it ran');
    const [pauser] = agent.pausedBy;
    if (pauser) throw new Refusal(`the request waits, because ${pausers[pauser]}`);
    if (agentView(agent, Date.now()).state.endsWith('CapReached'))
      throw new Refusal('the request waits for the cap to reset at 00:00 UTC');
  }
}
