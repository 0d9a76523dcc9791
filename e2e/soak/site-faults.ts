// Faults that strike a whole pod, the operator or a peer.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { annotations } from '../../crds/annotations.ts';
import { GatewayRefusal } from '../../gateway/api/rpc.ts';
import { containerOf, dropPackets, leaderAmong, listContainers, portsConnectedTo } from './containers.ts';
import type { Dice } from './dice.ts';
import type { Fault } from './faults.ts';
import type { Holder } from './holder.ts';
import { insist, until } from './patience.ts';
import { endingOf, runsAgain, strikeRun } from './run-faults.ts';
import { gateways, type Stage } from './stage.ts';
import { isSparing } from './usage.ts';

const VOLUME = '/run/holdfast-pod/disk';

const outage = ({ plan }: Stage, dice: Dice) => dice.between(plan.outageSeconds) * 1000;
const holdersOn = ({ holders }: Stage, pod: string) => holders.filter((holder) => holder.pod === pod);

/** A new annotation goes through the watch, the leader and the holder's pod, and back into status. */
async function operatorAnswers({ site }: Stage, holder: Holder): Promise<void> {
  const [agent, token] = [`${holder.name}-timer`, randomUUID()];
  const patch = { metadata: { annotations: { [annotations.runRequestedAt]: token } } };
  await insist('an annotation', () => site.kubectl.patch(`agent/${agent}`, patch));
  await until(
    'the operator to answer',
    async () => (await site.status('agent', agent)).lastHandledRunRequest === token,
  );
}

function leaderOf({ site }: Stage) {
  return until('a leader', async () => leaderAmong(site, await listContainers(site)));
}

export const leaderKill: Fault['inject'] = async (stage, dice) => {
  await stage.crash(await leaderOf(stage));
  await operatorAnswers(stage, dice.pick(stage.holders));
  return 'Answered again';
};

export const apiRestart: Fault['inject'] = async (stage, dice) => {
  await insist('a new API server', () => stage.site.cluster.restartApiServer());
  await operatorAnswers(stage, dice.pick(stage.holders));
  return 'Answered again';
};

/** As when a load balancer forgets a connection: those that the operators have open go dead, and new ones work. */
export const silentWatch: Fault['inject'] = async (stage, dice) => {
  const { site } = stage;
  await using mends = new AsyncDisposableStack();
  const operators = await insist('the operators', () => listContainers(site));
  for (const { pod } of operators.filter(({ name }) => name === 'operator')) {
    const ports = await until('a watch', async () =>
      (await portsConnectedTo(site, await containerOf(site, pod), 443)).join(),
    );
    const mend = await dropPackets(site, pod, 'watch', {
      input: `tcp dport {${ports}}`,
      output: `tcp sport {${ports}}`,
    });
    mends.defer(mend);
  }
  await operatorAnswers(stage, dice.pick(stage.holders));
  return 'Answered again';
};

/** Cuts `pod` off from the containers named `from`, and says what `look` saw just before the cut was mended. */
async function cut(stage: Stage, pod: string, from: string[], ms: number, look: () => Promise<string>) {
  const addresses = await Promise.all(from.map(async (other) => (await containerOf(stage.site, other)).ip));
  const match = { input: `ip saddr {${addresses.join()}}`, output: `ip daddr {${addresses.join()}}` };
  const mend = await dropPackets(stage.site, pod, 'cut', match);
  try {
    await sleep(ms);
    return await insist('a look at the cut', look);
  } finally {
    await mend();
  }
}

export const operatorCut: Fault['inject'] = async (stage, dice) => {
  const { site } = stage;
  const holder = dice.pick(stage.holders);
  const pods = (await insist('the pods', () => site.pods())).map(({ metadata }) => metadata?.name ?? '');
  const operators = pods.filter((pod) => pod.startsWith('holdfast-operator'));
  const look = async () => `Holder ${(await site.status('holder', holder.name)).state}`;
  const seen = await cut(stage, holder.pod, operators, outage(stage, dice), look);
  await operatorAnswers(stage, holder);
  return seen;
};

export function peerCut(peer: 'model' | 'mail'): Fault['inject'] {
  return (stage, dice) =>
    stage.withHolder(dice, async (holder) => {
      const seen = await cut(stage, `${peer}-`, [holder.pod], outage(stage, dice), () => waitingRun(holder));
      await runsAgain(holder, 'timer');
      return seen;
    });
}

/** Asks for a run, and says where it has got to a moment later. */
async function waitingRun(holder: Holder): Promise<string> {
  await holder.runIfIdle('timer');
  await sleep(1000);
  const activeRun = await holder.activeRun('timer');
  return activeRun ? `Run ${activeRun.phase}` : 'No run';
}

/** The server loses its sessions, and its front every connection. */
export const toolRestart: Fault['inject'] = (stage, dice) =>
  stage.withHolder(dice, async (holder) => {
    const downMs = outage(stage, dice);
    const restarted = stage.mail.restart(downMs).catch(() => sleep(downMs));
    await stage.crash(await containerOf(stage.site, 'mail-'));
    const seen = await insist('a look at the run', () => waitingRun(holder));
    await restarted;
    await runsAgain(holder, 'timer');
    return seen;
  });

export const gatewayKill: Fault['inject'] = (stage, dice) => {
  const chosen = dice.pick(gateways);
  const pod = isSparing(stage) ? gateways[1] : chosen;
  const bootsOfCopies = () =>
    until('a copy of every consent', async () => {
      const boots = [];
      for (const holder of stage.holders) {
        const { phase, copy } = (await holder.overview()).state;
        if (phase !== 'Consented' || !copy) throw new Error(`${holder.name} is ${phase}, with copy ${copy?.pod}.`);
        if (copy.pod === pod) boots.push(copy.boot);
      }
      return boots;
    });
  const strike = async (holder: Holder) => {
    const [boot = ''] = await bootsOfCopies();
    const crash = async () => stage.crash(await containerOf(stage.site, pod));
    const seen = await strikeRun(stage, holder, 'feed', { kind: 'hang', count: 1 }, crash);
    await until('new copies', async () => !(await bootsOfCopies()).includes(boot));
    await runsAgain(holder, 'feed');
    return seen;
  };
  return stage.withHolder(dice, strike, pod);
};

/** The record's last block may still have room for a run, or for its request alone. */
async function runOrRefusal(holder: Holder): Promise<string> {
  const answer = await until(`a run of ${holder.name}, or its refusal`, () =>
    holder.runIfIdle('feed').catch((error: unknown) => {
      if (error instanceof GatewayRefusal) return error;
      throw error;
    }),
  );
  return answer instanceof GatewayRefusal ? `Refused (${answer.reason})` : endingOf(await holder.endOf('feed', answer));
}

/** Takes every last block, even the reserve that the gateway keeps for records. */
export const fullVolume: Fault['inject'] = (stage, dice) =>
  stage.withHolder(dice, async (holder) => {
    const shell = (command: string) =>
      insist('a shell', () => stage.site.shell(holder.pod, `cd ${VOLUME} && ${command}`));
    const lasted = sleep(outage(stage, dice));
    let seen: string;
    try {
      await shell('fallocate -l 1T filler; cat /dev/zero >>filler; [ "$(stat -f -c %a .)" -lt 16 ]');
      seen = await runOrRefusal(holder);
      await lasted;
    } finally {
      await shell('rm -f filler');
    }
    for (const other of new Set([holder, dice.pick(holdersOn(stage, holder.pod))])) await runsAgain(other, 'feed');
    return seen;
  });
