// Faults that strike one run of one holder.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EndedRun } from '../../gateway/api/state.ts';
import { script } from '../services/script.ts';
import type { Fault as PeerFault } from '../services/service.ts';
import { tagOf, type AgentName } from './agents.ts';
import { containerOf, kill, type Process } from './containers.ts';
import type { Fault } from './faults.ts';
import type { Holder } from './holder.ts';
import { insist, until } from './patience.ts';
import type { Stage } from './stage.ts';

const victims: AgentName[] = ['timer', 'feed'];

export const endingOf = ({ outcome, reason }: EndedRun) => (reason ? `${outcome} (${reason})` : outcome);

export async function runToEnd(holder: Holder, agent: AgentName): Promise<EndedRun> {
  return holder.endOf(agent, await until(`a run of ${holder.name}`, () => holder.runIfIdle(agent)));
}

export async function runsAgain(holder: Holder, agent: AgentName): Promise<void> {
  await until(`a run of ${holder.name} to succeed`, async () => {
    const ended = await runToEnd(holder, agent);
    if (ended.outcome !== 'Succeeded') throw new Error(`The last one ended ${endingOf(ended)}.`);
    return true;
  });
}

/** Has a run meet a fault of the model, does `meanwhile` while it is under way, and says how the run ended. */
export async function strikeRun(
  { model, peerLogs }: Stage,
  holder: Holder,
  agent: AgentName,
  fault: Pick<PeerFault, 'kind' | 'count'>,
  meanwhile?: () => Promise<unknown>,
): Promise<string> {
  const clear = () => model.clearFaults(holder.key);
  const before = (await insist("the model's log", () => peerLogs.readModel())).length;
  try {
    await insist('a fault', () =>
      clear().then(() => model.inject({ ...fault, holder: holder.key, match: tagOf(agent) })),
    );
    const { run } = await until(`a run of ${holder.name} to meet the fault`, async () => {
      const met = (await peerLogs.readModel()).slice(before).find((one) => one.fault && one.holder === holder.key);
      if (!met) await holder.runIfIdle(agent);
      return met;
    });
    await meanwhile?.();
    return endingOf(await holder.endOf(agent, run));
  } finally {
    await insist('the end of a fault', clear);
  }
}

export function modelFault(kind: PeerFault['kind'], count?: number): Fault['inject'] {
  return (stage, dice) =>
    stage.withHolder(dice, async (holder) => {
      const agent = dice.pick(victims);
      const seen = await strikeRun(stage, holder, agent, { kind, count });
      if (kind === '402') await insist('the end of the pause', () => holder.call('resume', {}));
      await runsAgain(holder, agent);
      return seen;
    });
}

async function processesOf({ site }: Stage, holder: Holder, command: RegExp): Promise<Process[]> {
  const { children } = await containerOf(site, holder.pod);
  return children.filter((child) => child.uid === holder.uid && command.test(child.command));
}

/** Kills those of a holder's processes that match, while a run waits for the model. */
export function killDuringRun(command: RegExp): Fault['inject'] {
  return (stage, dice) =>
    stage.withHolder(dice, async (holder) => {
      const agent = dice.pick(victims);
      const strike = async () => kill(stage.site, await processesOf(stage, holder, command));
      const seen = await strikeRun(stage, holder, agent, { kind: 'hang', count: 1 }, strike);
      await runsAgain(holder, agent);
      return seen;
    });
}

/** Kills any one of a holder's processes, wherever a run has got to. */
export const strayKill: Fault['inject'] = (stage, dice) =>
  stage.withHolder(dice, async (holder) => {
    const [agent, delayMs, which] = [dice.pick(victims), dice.between([0, 400]), dice.between([0, 999])];
    const run = await until('a process to kill', async () => {
      const run = await holder.runIfIdle(agent);
      await sleep(delayMs);
      const processes = await processesOf(stage, holder, /^/);
      const victim = processes[which % processes.length];
      return run && victim && (await kill(stage.site, [victim])) && run;
    });
    const seen = endingOf(await holder.endOf(agent, run));
    await runsAgain(holder, agent);
    return seen;
  });

/** Resolves when the command has ended, or has had the time to: a full folder may end the turn before the model hears. */
async function inChatShell({ peerLogs }: Stage, holder: Holder, command: string, done: () => Promise<unknown>) {
  await until(`"${command}" in the chat of ${holder.name}`, async () => {
    const turn = `chat-${randomUUID()}`;
    await holder.chat(`${tagOf(turn)} ${script({ tool: 'bash', args: { command, description: 'Run it' } })}`);
    for (let waited = 0; waited < 20; waited++) {
      if ((await peerLogs.readModel()).some(({ agent, results }) => agent === turn && results > 0)) break;
      await sleep(250);
    }
    return done();
  });
}

/** The holder fills their folder from chat, and empties it the same way. */
export const fullFolder: Fault['inject'] = (stage, dice) =>
  stage.withHolder(dice, async (holder) => {
    const filler = `files/filler-${randomUUID()}`;
    let seen = '';
    await inChatShell(stage, holder, `cat /dev/zero >>${filler}`, async () => {
      seen = endingOf(await runToEnd(holder, 'feed'));
      return seen !== 'Succeeded';
    });
    // A cut can hold back a turn that was sent twice. With a directory in its way, it cannot fill the folder again.
    await inChatShell(stage, holder, `rm -f ${filler}; mkdir -p ${filler}`, async () => {
      const ended = await runToEnd(holder, 'feed');
      if (ended.outcome !== 'Succeeded') throw new Error(`The next run ended ${endingOf(ended)}.`);
      return true;
    });
    await until('StorageFull to clear', async () => !(await holder.overview()).state.storageFull);
    return seen;
  });
