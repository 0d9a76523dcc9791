// After the last fault: lets the work that is owed finish, stops the agents, and gathers the rest of the evidence.
import { execa } from 'execa';
import pLimit from 'p-limit';
import { everyLog, everyObject } from '../support/host-view.ts';
import { VOLUME_LABEL } from './evidence.ts';
import type { Holder } from './holder.ts';
import { insist, until } from './patience.ts';
import { gateways, type Stage } from './stage.ts';

async function catchUp({ peerLogs, evidence }: Stage, holder: Holder, lastMail: string): Promise<void> {
  await until(`${holder.name} to catch up`, async () => {
    const heard = (await peerLogs.readModel()).some(
      (one) => one.holder === holder.key && one.changes.includes(lastMail),
    );
    const { agents } = await holder.overview();
    const [feed, timer] = ['feed', 'timer'].map((wanted) => agents.find(({ name }) => name === wanted));
    if (!feed || !timer) throw new Error('Their agents are gone.');
    if (feed.setAsideChanges > 0) await holder.call('retry', { name: 'feed' });
    // Spares the wait for `minInterval`.
    if (feed.waitingChanges > 0 && !feed.activeRun) await holder.run('feed');
    const nextDue =
      (timer.record.lastDue ?? 0) + (timer.schedule?.trigger.kind === 'every' ? timer.schedule.trigger.ms : 0);
    if (heard && feed.waitingChanges + feed.setAsideChanges === 0 && nextDue > evidence.endedAt) return true;
    throw new Error(JSON.stringify({ heard, feed: { ...feed, runs: feed.runs[0] }, timer: timer.record }));
  });
}

async function stopAgents({ site, holders }: Stage): Promise<void> {
  const pause = ['annotate', 'holders', '--all', '--overwrite', 'holdfast.dev/paused=true'];
  await insist('a pause', () => site.kubectl.run(...pause));
  for (const holder of holders) {
    await until(`the runs of ${holder.name} to end and be shipped`, async () => {
      const { state, agents } = await holder.overview();
      return (
        state.paused && !agents.some(({ activeRun }) => activeRun) && state.ledger?.shipped === state.ledger?.head.seq
      );
    });
  }
}

async function gatherFromHolder({ evidence }: Stage, holder: Holder): Promise<void> {
  const { name, key, promised } = holder;
  const { agents } = await insist('an overview', () => holder.overview());
  const [files, ledger] = [
    await insist('a folder', () => holder.files()),
    await insist('a ledger', () => holder.ledger()),
  ];
  evidence.holders.push({ name, key, promised, agents, files, ...ledger });
}

async function gatherStatuses({ site, evidence }: Stage): Promise<void> {
  await until('every Agent to show the pause', async () => {
    evidence.statuses = await site.statuses('agent');
    return Object.values(evidence.statuses).every(({ state }) => state === 'HolderPaused');
  });
}

async function gatherFromHost({ site, receiver, evidence }: Stage): Promise<void> {
  const { exposed, restarts } = evidence;
  const posted = (await receiver.bodies('/v1/logs')).join('\n');
  evidence.shipped = [...posted.matchAll(/\\"hash\\":\\"([^\\]+)/g)].map(([, hash = '']) => hash);
  exposed['the ledger sink'] = posted;
  [exposed['the objects'], exposed['the logs']] = await Promise.all([everyObject(site), everyLog(site)]);
  for (const { metadata, status } of await site.pods()) {
    const pod = metadata?.name ?? '';
    const counted = status?.containerStatuses?.reduce((sum, { restartCount }) => sum + restartCount, 0) ?? 0;
    restarts[pod] = { injected: 0, ...restarts[pod], counted };
    if (!pod.startsWith('holdfast-')) continue;
    const path = `/api/v1/namespaces/${site.namespace}/pods/${pod}:8080/proxy/metrics`;
    exposed[`the metrics of ${pod}`] = await site.kubectl.run('get', `--raw=${path}`);
  }
  for (const pod of gateways) {
    await site.shell(pod, 'sync -f /run/holdfast-pod/disk');
    const file = await site.cluster.volumeFile(site.namespace, `volume-${pod}`);
    const search = execa({ lines: true, env: { LC_ALL: 'C' }, reject: false });
    const { stdout } = await search`grep -azoF -e ${VOLUME_LABEL} -e ${evidence.marker} ${file}`;
    evidence.volumes[pod] = [...new Set(stdout.join('').split('\0'))].filter(Boolean);
  }
}

/** A step that fails is an incident. The later ones still gather what they can. */
export async function settle(stage: Stage): Promise<void> {
  const { holders, evidence, peerLogs } = stage;
  const step = (name: string, work: Promise<unknown>) => work.catch((error: unknown) => stage.incident(name, error));
  const lastMail = await stage.deliverMail();
  await pLimit(4).map(holders, (holder) => step('catching up', catchUp(stage, holder, lastMail)));
  await step('stopping', stopAgents(stage));
  await step('statuses', gatherStatuses(stage));
  await step(
    'peers',
    insist("the peers' logs", () => Promise.all([peerLogs.readModel(), peerLogs.readMail()])),
  );
  await pLimit(2).map(holders, (holder) => step('gathering', gatherFromHolder(stage, holder)));
  for (const [pod, mounts] of Object.entries(evidence.idleMounts)) {
    await step(
      'mounts',
      stage.idleMounts(pod).then((count) => (mounts.after = count)),
    );
  }
  await step(
    'the host',
    insist("the host's view", () => gatherFromHost(stage)),
  );
}
