import { collateralSchema } from '../../egress/evidence/collateral.ts';
import type { Command, CommandRefusal, CommandResult, controlMethods } from '../api/control.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import type { ConsentedHolder } from '../holders/consented-holder.ts';
import type { Pod } from '../pod/pod.ts';
import type { Handlers } from './serve-methods.ts';

type Refusal = CommandRefusal | undefined | void;
type AgentCommand = Extract<Command, { agent: string }>;
type HolderCommand = AgentCommand | Extract<Command, { type: 'moveHolder' | 'markShipped' | 'offerAgent' }>;

export function controlHandlers(pod: Pod): Handlers<typeof controlMethods> {
  const { changes, events, pool, volume } = pod.services;
  return {
    commands: async ({ commands }) => ({ results: await runBatch(pod, commands), cursor: changes.cursor }),
    async changes({ after, waitSeconds }, gone) {
      if (after?.boot === changes.boot && after.revision === changes.cursor.revision)
        await changes.next(waitSeconds, gone);
      // Describing a batch that is half admitted would delay the other half.
      await pool.afterHolds();
      return pod.changesAfter(after);
    },
    checkUpgrade: ({ initdata, signature }) => pod.checkUpgrade(initdata, signature),
    findFolder: async ({ holder }) => ({ found: ['present', 'frozen'].includes(await volume.presenceOf(holder)) }),
    ledger({ holder, after, limit }) {
      const consented = pod.placed.get(holder)?.consented;
      if (!consented) throw new GatewayRefusal('NotConsented', "That holder's record is not open.");
      return consented.journal.record.ledger.read(after, limit);
    },
    diagnose: async () => ({ pod: await pod.state(), events: events.list() }),
  };
}

/** Holders go side by side, so that their journals are written together. */
async function runBatch(pod: Pod, commands: (Command | null)[]): Promise<CommandResult[]> {
  const { pool, events } = pod.services;
  // Starting a worker stalls the event loop, and would make the rest of the batch late.
  const startRuns = pool.hold();
  const lastOf = new Map<string, Promise<unknown>>();
  const results = commands.map((command): Promise<CommandResult> => {
    if (!command) return Promise.resolve({ refusal: 'InvalidCommand', at: Date.now() });
    const holder = 'holder' in command ? command.holder : '';
    const result = Promise.all([lastOf.get(holder), lastOf.get('')])
      .then(() => perform(pod, command))
      .catch((error: unknown): Refusal => {
        events.fault(`${command.type}Failed`, error, holder || undefined);
        return 'InternalError';
      })
      .then((refusal) => ({ refusal: refusal ?? undefined, at: Date.now() }));
    // A run takes effect at once and then only waits for the disk, which the holder's next runs can share.
    if (command.type !== 'startRun') lastOf.set(holder, result);
    return result;
  });
  void Promise.all(results.filter((_result, index) => commands[index]?.type === 'startRun')).then(startRuns);
  return Promise.all(results);
}

async function perform(pod: Pod, command: Command): Promise<Refusal> {
  const { attester, pool } = pod.services;
  switch (command.type) {
    case 'setSiblings':
      return pod.replicator.setSiblings(command.siblings);
    case 'setMaxWorkers':
      return pool.resize(command.maxWorkers);
    case 'setLedgerSink':
      return pod.setLedgerSink(command.present);
    case 'setCollateral':
      return attester.setCollateral(collateralSchema.parse(command.collateral));
    case 'drain':
      return pod.drain(command.draining);
    case 'placeHolder':
      return pod.place(command.holder, { paused: command.paused, limits: command.limits });
    case 'releaseHolder':
      return pod.release(command.holder, command.livesElsewhere ?? false);
    case 'purgeHolder':
      return (await pod.purge(command.holder)) ? undefined : 'StillPlaced';
    default:
      return performOnHolder(pod, command);
  }
}

async function performOnHolder(pod: Pod, command: HolderCommand): Promise<Refusal> {
  const placed = pod.placed.get(command.holder);
  if (!placed) return 'NotPlaced';
  if (command.type === 'moveHolder') {
    const target = pod.replicator.linkTo(command.to);
    return target ? pod.move(placed, target) : 'UnknownSibling';
  }

  const holder = placed.consented;
  if (!holder) return 'NotConsented';
  switch (command.type) {
    case 'markShipped':
      holder.journal.record.ledger.markShipped(command.seq);
      holder.checkLimits();
      return holder.changed();
    case 'offerAgent':
      return holder.offerChanged(await holder.definitions.offer(command.definition, command.signature));
    case 'startRun':
      return pod.draining || placed.move.movingTo ? 'Draining' : performOnAgent(holder, command);
    default:
      return performOnAgent(holder, command);
  }
}

async function performOnAgent(holder: ConsentedHolder, command: AgentCommand): Promise<Refusal> {
  const { roster, runs, journal, definitions } = holder;
  const { agent: id } = command;
  const found = roster.knownAs(id);
  if (!found && !definitions.verdicts.has(id)) return command.type === 'withdrawAgent' ? undefined : 'UnknownAgent';
  switch (command.type) {
    case 'withdrawAgent':
      if (found?.revision.privateId) return;
      definitions.withdraw(id);
      roster.pausedByCluster.delete(id);
      return holder.offerChanged(id);
    case 'pauseAgent':
      if (command.paused) roster.pausedByCluster.add(id);
      else roster.pausedByCluster.delete(id);
      holder.review();
      return holder.offerChanged(id);
    case 'startRun':
      return found && (await runs.admit(found, command.slot)) ? undefined : 'SlotRefused';
    case 'cancelRun':
      if (found?.agent.run?.id === command.run) void runs.cancel(found.key);
      return;
    case 'requestRun': {
      if (!found) return 'UnknownAgent';
      const allowed = found.revision.definition.runOnRequest;
      if (found.agent.requestToken !== command.token) {
        await journal.commit([
          { type: 'requested', agent: found.key, wanted: allowed || found.agent.requested, token: command.token },
        ]);
      }
      return allowed ? undefined : 'RequestNotAllowed';
    }
  }
}
