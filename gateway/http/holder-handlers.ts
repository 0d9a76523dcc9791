import { runLog } from '../api/folder-layout.ts';
import type { holderMethods, Overview } from '../api/holder.ts';
import { agentIdOf } from '../api/ids.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import { answerAsk } from '../holders/answers.ts';
import { unknownAgent, type Amendment } from '../holders/definitions.ts';
import { openGrant } from '../holders/open-grant.ts';
import { enrolmentOf } from '../holders/open-record.ts';
import type { PlacedHolder } from '../holders/placed-holder.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { Pod } from '../pod/pod.ts';
import type { Handlers } from './serve-methods.ts';

export function holderHandlers(pod: Pod, placed: PlacedHolder): Handlers<typeof holderMethods> {
  const { attester, changes } = pod.services;
  const amend = async ({ events, ledger }: Amendment) => {
    await placed.require().journal.commit(events, ledger);
    return {};
  };
  const commit = (...events: JournalEvent[]) => amend({ events, ledger: [] });
  const named = (name: string) => placed.require().roster.named(name);
  /** History stays readable after its agent is gone. */
  const journalOf = (name: string) => {
    const agent = placed.require().journal.state.agents[agentIdOf(name)];
    if (!agent) throw unknownAgent(name);
    return agent;
  };
  const revoke = async (at: number) => {
    const ledgerHead = await placed.revoke(at);
    await pod.replicator.forget(placed.key);
    return { ledgerHead };
  };

  return {
    async overview({ after, waitSeconds, ledgerHead }, gone) {
      if (ledgerHead) await placed.witness(ledgerHead);
      if (after === changes.revisionOf(placed.key)) await changes.next(waitSeconds, gone, placed.key);
      return overviewOf(pod, placed);
    },
    async consent({ create, ledgerEndorsement, acceptRestore, ...grant }) {
      const opened = await openGrant(grant, attester);
      if (opened.holder !== placed.key)
        throw new GatewayRefusal('BadSignature', 'The consent is signed by another wallet.');
      // First, since a sibling may know a newer head than this wallet does.
      if (placed.reclaiming) await pod.replicator.sync();
      await placed.consent(opened, {
        from: 'wallet',
        endorsement: create ? ledgerEndorsement : undefined,
        acceptRestore,
      });
      await pod.replicator.sync();
      return placed.state();
    },
    revoke: ({ at }) => revoke(at),
    async destroy() {
      await revoke(0);
      await placed.destroyFolder();
      return {};
    },

    definitions({ name }) {
      const { roster, journal } = placed.require();
      const agents = (name === undefined ? roster.all() : [named(name)]).map(({ agent, revision }) => ({
        definition: revision.definition,
        private: revision.privateId !== undefined,
        paused: agent.paused,
        signedAt: revision.signedAt,
      }));
      return { agents, skills: journal.state.skills };
    },
    pushAgent: async ({ definition, signature, paused }) =>
      amend(await placed.require().definitions.signedByHolder({ origin: 'private', definition, paused }, signature)),
    removeAgent: ({ name, at }) => amend(placed.require().definitions.removal(name, at)),
    putSkill: ({ name, files }) => amend(placed.require().definitions.skill(name, files)),

    async run({ name }) {
      const { runs } = placed.require();
      const found = named(name);
      const requested = commit({ type: 'requested', agent: found.key, wanted: true });
      const decision = runs.decide(found);
      const admitted = decision.kind === 'run' && !pod.draining ? runs.admit(found, decision.slot) : undefined;
      const [run] = await Promise.all([admitted, requested]);
      return run ? { run } : { blocked: decision.kind === 'blocked' ? decision.reason : 'Draining' };
    },
    async cancel({ name }) {
      const { key, agent } = named(name);
      const run = agent.run?.id;
      await Promise.all([commit({ type: 'requested', agent: key, wanted: false }), placed.require().runs.cancel(key)]);
      return { run };
    },
    pause: ({ name }) => commit({ type: 'paused', agent: named(name).key, paused: true }),
    resume({ name }) {
      const { terms, journal } = placed.require();
      const found = name === undefined ? undefined : named(name);
      // Resuming also lets a tool ask again for the access that the holder turned down.
      const tools = terms
        .servers(found?.revision.definition)
        .filter((tool) => journal.state.accessDenied.includes(tool));
      const reopened = tools.map((tool) => ({ type: 'accessDenied', tool, denied: false }) as const);
      return commit(
        found ? { type: 'paused', agent: found.key, paused: false } : { type: 'paymentRequired', required: false },
        ...reopened,
      );
    },
    async retry({ name }) {
      const { key, agent } = named(name);
      const changes = agent.setAside.length;
      await commit({ type: 'changesRetried', agent: key, at: Date.now() });
      return { changes };
    },
    runs: ({ name }) => ({ runs: journalOf(name).runs }),
    log: ({ name, run, offset }) => placed.require().files.tail(runLog(journalOf(name).name, run), offset),

    async answer(answer) {
      await answerAsk(placed.require(), answer);
      return {};
    },
    async ledger({ after, limit }) {
      const { ledger } = placed.require().journal.record;
      return { head: ledger.head, ...(await ledger.read(after, limit)) };
    },
  };
}

async function overviewOf({ services }: Pod, placed: PlacedHolder): Promise<Overview> {
  const { changes, image, peers, runtime } = services;
  // The consent screen names each peer's upstream, which only its evidence gives.
  if (peers.states().some(({ verdict }) => verdict === 'NotAttempted'))
    await peers.reachable(runtime.tools.map(({ name }) => name));
  const enrolment = placed.grant?.consent.enrolment ?? (await enrolmentOf(services, placed.key));
  const holder = placed.consented;
  return {
    revision: changes.revisionOf(placed.key),
    state: placed.state(),
    enrolment,
    consent: placed.grant?.consent,
    plugins: { digest: image.plugins.digest, tree: image.plugins },
    peers: peers.states(),
    agents:
      holder?.roster.all().map((found) => ({
        ...holder.stateOf(found),
        acceptedDigest: found.revision.digest,
        name: found.agent.name,
      })) ?? [],
    asks: [...(holder?.asks.open ?? [])],
  };
}
